package fatbin

import (
	"testing"
	"unsafe"
)

var changeable = [...]byte{'d', 'a', 't', 'a'}

func TestOnlyTheExecutablesConstantsAreNotCopied(t *testing.T) {
	const constant = "read-only"
	for i, data := range [][]byte{unsafe.Slice(unsafe.StringData(constant), len(constant)), changeable[:], []byte(t.Name())} {
		if text := lasting(data); text != string(data) || (unsafe.StringData(text) == &data[0]) != (i == 0) {
			t.Errorf("%q at %p gives %q at %p", data, data, text, unsafe.StringData(text))
		}
	}
}
