# Builds the benchmarks' programs. compare runs it, from the root of the repository, for those that it needs.
OUT := build/bench
TOOLKIT := .tools/cuda-12/bin
NVCC := $(TOOLKIT)/nvcc -std=c++17 -O2 -Wno-deprecated-gpu-targets
SUITE_FLAGS = -I. -Ibench/yardstick '-DKERNELS="bench/$*/kernels.inc"'
SUITE_FILES := bench/%/cases.cpp bench/%/kernels.inc $(wildcard bench/yardstick/*.h bench/streams/*.h)

.DELETE_ON_ERROR:
.PHONY: FORCE

$(OUT)/%-cuda: $(SUITE_FILES) | $(OUT)
	$(NVCC) $(SUITE_FLAGS) -x cu $< -o $@

# These read their kernels when they run, relative to the working directory.
$(OUT)/%-cl: $(SUITE_FILES) | $(OUT)
	g++ -std=c++17 -O2 $(SUITE_FLAGS) '-DDIALECT="bench/yardstick/dialect.h"' $< -lOpenCL -o $@

$(OUT)/streams-host: bench/streams/host.cpp bench/streams/length.h | $(OUT)
	clang++ -std=c++17 -O2 -march=native -Wno-psabi -pthread $< -o $@

$(OUT)/ways-%: bench/ways/%.cu bench/ways/way.h | $(OUT)
	$(NVCC) --extended-lambda $< -o $@

$(OUT)/ways-matrix: NVCC += -arch=sm_80

$(OUT)/ways-go: FORCE | $(OUT)
	go build -o $@ ./bench/ways/goapi

$(OUT)/%-kernels.fatbin: bench/ways/kernels.awk | $(OUT)
	awk -v count=$* -f $< >$@.ptx
	$(TOOLKIT)/fatbinary --64 --compress=false --create=$@ --image3=kind=ptx,sm=75,file=$@.ptx
	rm $@.ptx

$(OUT)/start-%: bench/ways/start.cpp $(OUT)/%-kernels.fatbin
	$(NVCC) -DCOUNT=$* '-DFATBIN="$(word 2,$^)"' $< -o $@

$(OUT):
	mkdir -p $@
