// Package wiretest has what the tests of messages, recordings and queries share.
package wiretest

import (
	"bytes"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
)

// impossible is a size that must be refused.
const impossible = 1 << 50

var limits = map[string]uint64{"size": 4 << 20, "width": 1 << 16, "pitch": 1 << 16, "slice_pitch": 1 << 16, "height": 16, "depth": 16}

// Large reports whether a message may ask for a large job. To do one is no fault, but would exhaust a fuzzer's memory.
func Large(m proto.Message, knownPTX string) (large bool) {
	_ = protorange.Range(m.ProtoReflect(), func(path protopath.Values) error { // which returns no error
		last := path.Index(-1)
		switch value := last.Value.Interface().(type) {
		case uint64:
			if field := last.Step.FieldDescriptor(); field != nil {
				limit, limited := limits[string(field.Name())]
				large = large || limited && value > limit && value < impossible
			}
		case []byte: // PTX has fuzz targets of its own
			large = large || bytes.Contains(value, []byte(".version")) && string(value) != knownPTX
		}
		return nil
	})
	return large
}
