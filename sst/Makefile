# Builds the SST element against the SST whose sst-config is on PATH. docs/sst.md says how to use it.
SST_CONFIG ?= sst-config
CXXFLAGS ?= -O2
here := $(dir $(lastword $(MAKEFILE_LIST)))
# Heddle's checkout, or the prefix of an installation, in which this folder is share/heddle/sst.
HEDDLE ?= $(here)$(if $(wildcard $(here)../include/heddle_gpu.h),..,../../..)
BUILD ?= build

config = $(or $(shell $(SST_CONFIG) --$(1)),$(error $(SST_CONFIG) gave no $(1): put SST's bin folder on PATH, or set SST_CONFIG))

.PHONY: all register clean
all: $(BUILD)/libheddle.so

$(BUILD)/libheddle.so: $(BUILD)/gpu.o $(BUILD)/examples/hosts.o
	$(call config,CXX) $(call config,ELEMENT_LDFLAGS) $(LDFLAGS) -o $@ $^ \
		-L'$(HEDDLE)/lib/heddle' -Xlinker -rpath -Xlinker "$$(realpath '$(HEDDLE)/lib/heddle')" -lheddle-gpu

$(BUILD)/%.o: $(here)%.cc $(wildcard $(here)*.h $(here)examples/*.h)
	@mkdir -p $(@D)
	$(call config,CXX) $(call config,ELEMENT_CXXFLAGS) -Wall $(CXXFLAGS) -I'$(HEDDLE)/include' -c -o $@ $<

register: all
	"$(call config,prefix)/bin/sst-register" heddle heddle_LIBDIR="$$(realpath $(BUILD))"

clean:
	rm -f $(BUILD)/libheddle.so $(BUILD)/gpu.o $(BUILD)/examples/hosts.o
