package device

import "fmt"

// This file has the functions of the device runtime that only ask.

func asking(ask func(caller, Facts) error) func(caller) error {
	return func(c caller) error {
		if f := c.module.device.facts.Load(); f != nil {
			return ask(c, *f)
		}
		return notSupported
	}
}

func (c caller) errorText(wantName bool) error {
	name, text := "unrecognized error code", "unrecognized error code"
	if f := c.module.device.facts.Load(); f != nil {
		name, text = (*f).ErrorText(int(c.arg32(0)))
	}
	if wantName {
		text = name
	}
	c.Return(0, c.session.runtime.text(text))
	return nil
}

func (c caller) attribute(f Facts) error {
	if int(c.arg32(2)) >= len(c.module.device.system.devices) {
		return badDevice
	}
	value, ok := f.DeviceAttribute(int(c.arg32(2)), int(c.arg32(1)))
	if !ok {
		return invalidValue
	}
	c.module.device.system.Ask(f.AttributeKeys(int(c.arg32(1)))...)
	return c.answer(int32(value))
}

func (c caller) limit(f Facts) error {
	value, ok := f.Limit(c.arg32(1))
	if !ok {
		return badLimit
	}
	return c.answer(value)
}

// kernelAttributes fills the fields of cudaFuncAttributes up to the carve-out.
func (c caller) kernelAttributes() error {
	k, err := c.kernelAt(1)
	if err != nil {
		return err
	}
	a, err := k.Attributes()
	if err != nil {
		return err
	}
	c.module.device.system.Ask(append([]string{"compute.major", "compute.minor"}, LaunchKeys...)...)
	var target int32
	_, _ = fmt.Sscanf(k.Target, "sm_%d", &target) // anything else counts as zero
	arch := c.module.device.gpu.Compute
	return c.answer(struct {
		Sizes  [3]uint64
		Others [7]int32
	}{
		[...]uint64{uint64(a.SharedSize), uint64(a.ConstSize), uint64(a.LocalSize)},
		[...]int32{int32(a.MaxThreads), int32(a.Registers), target, int32(10*arch.Major + arch.Minor), 0, int32(a.MaxDynamicShared), int32(a.Carveout)},
	})
}

func (c caller) occupancy() error {
	k, err := c.kernelAt(1)
	if err != nil {
		return err
	}
	threads := int32(c.arg32(2))
	if threads <= 0 {
		return invalidValue
	}
	occupancy, err := k.Occupancy(int(threads), c.Arg(3))
	if err != nil {
		return err
	}
	c.module.device.system.Ask(LaunchKeys...)
	return c.answer(int32(occupancy.Blocks()))
}
