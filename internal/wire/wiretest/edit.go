package wiretest

import (
	"bytes"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/heddle-gpu/heddle/internal/fuzztest"
)

// addresses are those of a session's first allocation, and of the next two pages.
var addresses = []uint64{0x480000000000, 0x480000200000, 0x480000400000}

// Edit returns a copy of a script with changes to its order and its fields. What it adds comes from spare.
func Edit[M proto.Message](c *fuzztest.Choices, script, spare []M) (edited []M) {
	for _, m := range script {
		edited = append(edited, proto.CloneOf(m))
	}
	for c.More() {
		if len(edited) == 0 || c.Below(3) == 0 {
			edited = fuzztest.EditList(c, edited, func() M { return proto.CloneOf(fuzztest.Pick(c, spare)) })
		} else {
			editField(c, fuzztest.Pick(c, edited).ProtoReflect())
		}
	}
	return edited
}

// editField prefers the fields that are set, or it would seldom reach those that lie deep.
func editField(c *fuzztest.Choices, m protoreflect.Message) {
	var fields []protoreflect.FieldDescriptor
	for i := range m.Descriptor().Fields().Len() {
		fields = append(fields, m.Descriptor().Fields().Get(i))
	}
	set := slices.DeleteFunc(slices.Clone(fields), func(f protoreflect.FieldDescriptor) bool { return !m.Has(f) })
	how := c.Below(8)
	if how > 2 && len(set) > 0 {
		fields = set
	}
	if len(fields) == 0 || !c.More() {
		return
	}
	switch f := fuzztest.Pick(c, fields); {
	case how == 3 || f.IsMap():
		m.Clear(f)
	case f.IsList():
		list := m.Mutable(f).List()
		at := c.Below(list.Len() + 1)
		if at == list.Len() {
			list.Append(list.NewElement())
		}
		list.Set(at, editValue(c, list.Get(at)))
	case f.Message() != nil:
		editField(c, m.Mutable(f).Message())
	default:
		m.Set(f, editValue(c, m.Get(f)))
	}
}

func editValue(c *fuzztest.Choices, value protoreflect.Value) protoreflect.Value {
	var edited any
	switch old := value.Interface().(type) {
	case protoreflect.Message:
		editField(c, old)
		return value
	case bool:
		edited = !old
	case protoreflect.EnumNumber:
		edited = protoreflect.EnumNumber(c.Below(26) - 1)
	case int32:
		edited = int32(c.Number(uint64(old)))
	case uint32:
		edited = uint32(c.Number(uint64(old)))
	case int64:
		edited = int64(c.Number(uint64(old)))
	case uint64:
		edited = c.Number(old, addresses...)
	case string:
		edited = fuzztest.Pick(c, []string{"", "x", old + "x"})
	case []byte:
		if c.Below(2) == 0 {
			old = make([]byte, c.Below(20))
		}
		edited = fuzztest.EditList(c, bytes.Clone(old), func() byte { return byte(c.Below(256)) })
	}
	return protoreflect.ValueOf(edited)
}
