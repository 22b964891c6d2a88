# sudo leaves /usr/local/go/bin out of PATH.
GO ?= $(if $(shell command -v go),go,/usr/local/go/bin/go)
VERSION ?= $(shell scripts/version)
export GO
CFLAGS ?= -O2
GENERATED := build/shim
LIB := lib/heddle

SHIM_FLAGS := -std=gnu11 -Wall -Wextra -shared -fPIC -fvisibility=hidden -Ishim -I$(GENERATED) \
	-Wl,-z,defs,-z,nodelete,-z,now,-Bsymbolic
SHIMS := $(addprefix $(LIB)/,libheddle-audit.so libheddle-shim.so libcudart.so.12 libcudart.so.13 libcuda.so.1 libcuda.so libheddle-opencl.so libheddle-gpu.so vendors/heddle.icd)
TABLES := $(filter-out %_test.go,$(wildcard internal/api/*/* shim/generate/*))

# Links under another name first, so that a program that is starting never sees half a library.
link = $(CC) $(CFLAGS) $(SHIM_FLAGS) $(LDFLAGS) -Wl,-soname,$(@F) -o $@.$$$$ $(1) && mv $@.$$$$ $@

.PHONY: all demo stage install uninstall dist test test-docs test-packages test-report test-sim test-clients test-opencl test-sst test-slurm test-stress fuzz docs protocol lint cross bench clean FORCE
.DELETE_ON_ERROR:

all: bin/heddle $(LIB)/libheddle.so $(SHIMS)

# Go knows best whether its outputs are current.
bin/heddle: FORCE
	$(GO) build -ldflags '-X main.release=$(VERSION)' -o $@ ./cmd/heddle

$(LIB)/libheddle.so: FORCE | $(LIB)
	CGO_ENABLED=1 $(GO) build -buildvcs=false -ldflags '-X main.release=$(VERSION)' -buildmode=c-shared -o $@ ./cmd/libheddle

$(GENERATED)/stamp: $(TABLES)
	$(GO) run ./shim/generate $(GENERATED)
	@touch $@

$(LIB)/libheddle-audit.so: $(wildcard shim/audit/*) shim/signalstack.h $(GENERATED)/stamp | $(LIB)
	$(call link,-nostdlib -ffreestanding -fno-stack-protector -U_FORTIFY_SOURCE $(filter %.c,$^))

$(LIB)/libheddle-shim.so: shim/shim.c $(wildcard shim/*.h) | $(LIB)
	$(call link,$< -pthread -ldl)

USE_SHIM := $(LIB)/libheddle-shim.so -Wl,--disable-new-dtags,-rpath,'$$ORIGIN'

$(LIB)/libcudart.so.%: shim/cudart.c $(GENERATED)/stamp $(LIB)/libheddle-shim.so
	$(call link,$< $(GENERATED)/cudart$*.c -Xlinker --version-script=$(GENERATED)/cudart$*.map -ldl $(USE_SHIM))

$(LIB)/libcuda.so.1: shim/cudadrv.c $(GENERATED)/stamp $(LIB)/libheddle-shim.so
	$(call link,$< $(GENERATED)/cudadrv_entries.c -ldl $(USE_SHIM))

$(LIB)/libcuda.so: | $(LIB)/libcuda.so.1
	ln -sf libcuda.so.1 $@

$(LIB)/libheddle-opencl.so: shim/opencl.c $(GENERATED)/stamp $(LIB)/libheddle-shim.so
	$(call link,$< $(GENERATED)/opencl_entries.c $(USE_SHIM))

$(LIB)/libheddle-gpu.so: shim/gpu.c include/heddle_gpu.h $(LIB)/libheddle-shim.so
	$(call link,$< $(USE_SHIM))

# The auditor finds the library by this bare name, so the folder can be moved.
$(LIB)/vendors/heddle.icd:
	mkdir -p $(@D)
	echo libheddle-opencl.so >$@

$(LIB):
	mkdir -p $@

demo: all
	@scripts/install clang || echo "heddle: without clang, the demo runs in the slower interpreter" >&2
	$(GO) run ./examples/demo

stage: all
	@scripts/package stage

install uninstall: stage
	@scripts/package $@

dist: stage
	@scripts/package tarball
	@scripts/install dpkg-dev
	@scripts/package deb

test: all
	@scripts/install clang g++ opencl cuda-12 cuda-13 protoc
	$(GO) test -count=1 -timeout 30m ./...

# Runs the commands in the manual: see tests/manual.
test-docs: all
	@scripts/install clang g++ opencl cuda-12 cmake clinfo protoc pytest actionlint
	$(GO) test -count=1 -tags long -timeout 30m ./tests/manual -needs='$(NEEDS)'

# Sweeps on a real cluster of one node, which scripts/slurm starts and stops.
test-slurm: all
	@scripts/install clang g++ cuda-12 slurm
	scripts/slurm $(GO) test -count=1 -tags slurm -run TestSlurm ./tests
	scripts/slurm $(GO) test -count=1 -tags long ./tests/manual -run TestCommands/docs/sweeps.md -needs=slurm

test-packages:
	@scripts/install clang g++ opencl cuda-12
	scripts/test-packages

# Opens each view of a report in headless Chromium.
test-report:
	@scripts/install chromium
	$(GO) test -count=1 -tags browser ./internal/report

# Runs the tests of heddle run under the timing model too.
test-sim: all
	@scripts/install clang g++ cuda-12
	$(GO) test -tags long -timeout 1h -run TestProgramsPassWhenSimulated ./tests

# Each client runs in a process of its own, with empty caches.
test-clients: all
	@scripts/install clang g++ python
	@export XDG_CACHE_HOME="$$(mktemp -d)" CONDA_PREFIX="$(CURDIR)/.tools/python" PATH="$(CURDIR)/.tools/python/bin:$$PATH"; \
	trap 'rm -rf "$$XDG_CACHE_HOME"' EXIT; set -e; \
	for tests in tests/python/test_*.py; do echo "$$tests"; bin/heddle run -- python -m pytest "$$tests"; done; \
	NUMBA_CUDA_USE_NVIDIA_BINDING=1 bin/heddle run -- python -m pytest tests/python/test_numba.py

# Builds the element against the SST whose bin folder is on PATH, and runs the example systems and the manual's commands.
test-sst: all
	@scripts/install clang g++ cuda-12
	$(MAKE) -C sst BUILD=../build/sst
	$(GO) test -count=1 -tags sst -timeout 30m -run TestSST ./tests
	SST_LIB_PATH='$(CURDIR)/build/sst' $(GO) test -count=1 -tags long -timeout 30m ./tests/manual -run TestCommands/docs/sst.md -needs=sst

# piglit's cl profile.
test-opencl: all
	@scripts/install clang piglit
	scripts/piglit

# Runs each fuzz target in the tree, or those that match FUZZ, for FUZZTIME.
FUZZTIME ?= 30s
fuzz:
	@scripts/install clang
	scripts/fuzz '$(FUZZTIME)' '$(or $(FUZZ),.)' $(FUZZFLAGS)

# The long forms of what docs/limits.md describes.
test-stress: all
	@scripts/install clang g++ cuda-12
	$(GO) test -count=1 -v -tags long -timeout 1h ./tests/growth
	$(GO) test -count=1 -v -tags long -timeout 1h -run TestStress ./tests
	$(GO) test -count=1 -v -race -timeout 1h -run TestChurn . -rounds 1000000

docs:
	$(GO) run ./shim/generate $(GENERATED)
	cp $(GENERATED)/cuda-calls.md $(GENERATED)/ptx.md docs/

# Regenerates the Go of the protocol, which is committed, with the plug-in of the version that go.mod names.
protocol:
	@scripts/install protoc
	$(GO) build -o build/protoc-gen-go google.golang.org/protobuf/cmd/protoc-gen-go
	protoc -I proto --plugin=build/protoc-gen-go --go_out=internal/wire/pb --go_opt=paths=source_relative heddle.proto

# golangci-lint's cache holds absolute paths, so one that is shared blames the files of another checkout.
lint:
	@scripts/install lint ruff mypy actionlint protoc
	@unformatted=$$(gofmt -l $$($(GO) list -f '{{.Dir}}/*.go' ./...)) && [ -z "$$unformatted" ] || \
		{ echo "run gofmt on: $$unformatted"; exit 1; }
	$(GO) vet ./...
	GOLANGCI_LINT_CACHE='$(CURDIR)/build/golangci-lint' .tools/lint/bin/golangci-lint run
	.tools/ruff/bin/ruff check --no-cache
	.tools/ruff/bin/ruff format --no-cache --check
	mkdir -p build/python && protoc -I proto --pyi_out=build/python heddle.proto
	sed -i '1i # mypy: ignore-errors' build/python/heddle_pb2.pyi
	git ls-files '*.py' ':!tests' ':!*/test_*.py' ':!sst' | \
		MYPYPATH=build/python xargs -r .tools/mypy/bin/mypy --strict --cache-dir=build/mypy
	git grep -lE '^#!.*(bash|/sh)$$' .ci scripts | xargs .tools/actionlint/bin/shellcheck --external-sources

# Checks that the Go that needs no cgo builds for arm64.
cross:
	GOARCH=arm64 CGO_ENABLED=0 $(GO) build ./...

bench: all
	@scripts/install clang g++ cuda-12 opencl pocl intel oclgrind python
	$(GO) run ./bench/compare

clean:
	rm -rf bin lib build dist
