package opencl

import (
	"reflect"
	"slices"
	"testing"

	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/wire/wiretest"
)

func TestAnswersNameTheKeysThatTheyFollow(t *testing.T) {
	answers := func(s *device.System) facts {
		all, err := new(Platform).deviceFacts(&gpuDevice{Device: s.Devices()[0]})
		if err != nil {
			t.Fatal(err)
		}
		return all
	}
	wiretest.EachKey(t, func(key string, before, after *device.System) {
		now := answers(after)
		for name, was := range answers(before) {
			if !reflect.DeepEqual(was, now[name]) && !slices.Contains(deviceKeys[name], key) {
				t.Errorf("%#x follows %s", name, key)
			}
		}
	})
}
