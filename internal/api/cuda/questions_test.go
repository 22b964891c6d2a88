package cuda

import (
	"slices"
	"testing"

	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/wire/wiretest"
)

func TestAttributesNameTheKeysThatTheyFollow(t *testing.T) {
	wiretest.EachKey(t, func(key string, before, after *device.System) {
		was, now := Over(before, Host{}).devices[0].Attributes(), Over(after, Host{}).devices[0].Attributes()
		for i, a := range was {
			if a != now[i] && !slices.Contains(attributeKeys[a.ID], key) {
				t.Errorf("%s follows %s", a.Name, key)
			}
		}
	})
}
