package cuda

import (
	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/texture"
)

// Over returns a process whose devices are those of a system that is already open, and that stays the caller's.
func Over(system *device.System, host Host) *Process {
	p := NewProcess(host)
	p.opening.Do(func() {
		p.system = system
		for slot, d := range system.Devices() {
			p.devices = append(p.devices, newDevice(p, d, slot))
		}
		p.opened.Store(true)
	})
	return p
}

// Overwrite binds a module's reference in no time, for a caller that cannot wait and knows that the device is idle.
func (r *Reference) Overwrite(t Texture) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	d, err := r.describe(&t)
	if err != nil {
		return err
	}
	bytes, err := r.context.Device.System().Space().Bytes(uint64(r.variable), texture.DescriptorSize)
	if err == nil {
		r.state = t
		copy(bytes, d.Bytes())
	}
	return err
}
