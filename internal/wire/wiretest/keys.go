package wiretest

import (
	"errors"
	"strconv"
	"testing"

	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/gpu"
)

// EachKey calls a function with pairs of systems whose GPUs differ in one key, for every key that it can vary alone.
func EachKey(t *testing.T, compare func(key string, before, after *device.System)) {
	open := func(m *gpu.Model, err error) *device.System {
		s, openErr := device.Open(device.Options{GPU: m})
		if err = errors.Join(err, openErr); err != nil {
			t.Fatal(err)
		}
		return s
	}
	before, old := open(gpu.Load("h100")), open(gpu.Load("v100"))
	defer before.Close()
	defer old.Close()
	values, others, varied := before.Devices()[0].GPU().Values(), old.Devices()[0].GPU().Values(), 0
	for key, value := range values {
		n, _ := strconv.Atoi(value)
		for _, other := range []string{others[key], strconv.Itoa(2 * n), strconv.Itoa(n / 2), strconv.Itoa(n + 1)} {
			if m, err := gpu.FromValues("h100", map[string]string{key: other}); err == nil && other != value {
				after := open(m, nil)
				compare(key, before, after)
				_ = after.Close() // it has done nothing
				varied++
				break
			}
		}
	}
	if varied < len(values)/2 {
		t.Errorf("only %d keys of %d could be varied", varied, len(values))
	}
}
