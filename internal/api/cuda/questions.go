package cuda

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/fatbin"
)

var archKeys = []string{"compute.major", "compute.minor"}

// attributeKeys lists the keys of a GPU's file that each attribute follows from, so that a recording can say which
// GPUs would have answered otherwise.
var attributeKeys = [lastAttribute + 1][]string{
	1: {"block.max_threads"}, 2: {"block.max_dim"}, 3: {"block.max_dim"}, 4: {"block.max_dim"},
	5: {"grid.max_dim"}, 6: {"grid.max_dim"}, 7: {"grid.max_dim"}, 8: {"block.shared"}, 9: {"memory.constant"},
	12: {"block.max_registers"}, 13: {"sm.clock_mhz"}, 16: {"sm.count"}, 36: {"memory.clock_mhz"}, 37: {"memory.bus_bits"},
	38: {"l2.size"}, 39: {"sm.max_threads"}, 75: {"compute.major"}, 76: {"compute.minor"}, 81: {"sm.shared_sizes"},
	82: {"sm.registers"}, 87: {"sm.single_to_double_rate"}, 97: {"block.shared_opt_in"}, 106: {"sm.max_blocks"},
	108: {"compute.major", "l2.size"}, 109: {"compute.major"}, 111: {"block.shared_reserved"},
	120: {"cluster.portable_blocks"}, 126: {"compute.major"},
}

// limitKeys does the same for whether a limit may be set, and how high.
var limitKeys = map[Limit][]string{syncDepth: {"compute.major"}, persistingL2: {"compute.major", "l2.size"}}

// Ask says that the program is given some keys of the GPU's file, or what follows from them.
func (d *Device) Ask(keys ...string) { d.System().Ask(keys...) }

// TellArch is Arch, for an answer that the program is given.
func (d *Device) TellArch() int {
	d.Ask(archKeys...)
	return d.Arch()
}

// TellAttribute is Attribute, likewise.
func (d *Device) TellAttribute(id int) (int, error) {
	d.Ask(facts{d}.AttributeKeys(id)...)
	return d.Attribute(id)
}

// AskProperties is Ask for all that cudaGetDeviceProperties gives.
func (d *Device) AskProperties() {
	d.Ask(append(slices.Concat(attributeKeys[:]...), "product", "memory.size")...)
}

// findOtherArchs reads the image for each GPU that a recording may be replayed on, while it is sure to be there.
func (i *Image) findOtherArchs(own int, linked []string) {
	for _, arch := range i.process.system.Archs() {
		if arch == own {
			continue
		}
		if texts, err := i.sources(arch); err != nil || !slices.Equal(texts, linked) {
			i.otherArchs = append(i.otherArchs, arch)
		}
	}
}

func (i *Image) build(arch int) (b device.Build) {
	if b.OtherPTX = slices.Contains(i.otherArchs, arch); i.wrapper != 0 && !b.OtherPTX {
		b.Registers = fatbin.Registers(i.wrapper.Host(), arch)
	}
	return b
}

func (facts) AttributeKeys(id int) []string {
	if id < 0 || id > lastAttribute {
		return nil
	}
	return attributeKeys[id]
}
