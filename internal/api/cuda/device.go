package cuda

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/heddle-gpu/heddle/internal/device"
)

// Device is a visible GPU.
type Device struct {
	*device.Device
	Process *Process
	Primary *Context

	slot       int          // its ordinal, were every device visible
	created    atomic.Int32 // how many contexts it has besides the primary one
	attributes func() []Attribute
	graphUsage graphUsage
}

func newDevice(p *Process, d *device.Device, slot int) *Device {
	dev := &Device{Device: d, Process: p, slot: slot}
	dev.attributes = sync.OnceValue(dev.listAttributes)
	dev.Primary = dev.NewContext()
	d.SetFacts(facts{dev})
	return dev
}

// Arch returns the compute capability, as 90 for 9.0.
func (d *Device) Arch() int { return d.GPU().Arch() }

// UUID returns the device's identity, which does not depend on which devices are visible.
func (d *Device) UUID() [16]byte { return uuidOf(d.slot) }

func uuidOf(slot int) [16]byte {
	sum := sha256.Sum256(fmt.Append(nil, "heddle", slot))
	return [16]byte(sum[:])
}

func (d *Device) pciBus() int { return d.slot + 1 }

// PCIBusID returns the device's place on the bus, as domain:bus:device.function.
func (d *Device) PCIBusID() string { return fmt.Sprintf("0000:%02X:00.0", d.pciBus()) }

// DeviceAt returns the device with a PCI address, which may leave out the domain or the function.
func (p *Process) DeviceAt(busID string) (*Device, error) {
	devices, err := p.Devices()
	if err != nil {
		return nil, err
	}
	if strings.Count(busID, ":") == 1 {
		busID = "0:" + busID
	}
	var domain, bus, slot int
	if _, err := fmt.Sscanf(busID, "%x:%x:%x", &domain, &bus, &slot); err != nil {
		return nil, InvalidValue
	}
	for _, d := range devices {
		if domain == 0 && bus == d.pciBus() && slot == 0 {
			return d, nil
		}
	}
	return nil, InvalidDevice
}

// visibleDevices applies CUDA_VISIBLE_DEVICES: a list of ordinals or starts of UUIDs, which ends at its first bad item.
func visibleDevices(count int, list string, limited bool) []int {
	var visible []int
	if !limited {
		for slot := range count {
			visible = append(visible, slot)
		}
		return visible
	}
	for item := range strings.SplitSeq(list, ",") {
		slot := findSlot(count, strings.TrimSpace(item))
		if slot < 0 || slices.Contains(visible, slot) {
			break
		}
		visible = append(visible, slot)
	}
	return visible
}

func findSlot(count int, item string) int {
	if slot, err := strconv.Atoi(item); err == nil && slot < count {
		return slot
	}
	if digits, ok := strings.CutPrefix(item, "GPU-"); ok && digits != "" {
		for slot := range count {
			if strings.HasPrefix(fmt.Sprintf("%x", uuidOf(slot)), strings.ReplaceAll(digits, "-", "")) {
				return slot
			}
		}
	}
	return -1
}
