package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/heddle-gpu/heddle/internal/wire/pb"
)

func TestAMessageOfTooManyPartsIsRefusedUnread(t *testing.T) {
	const write, publish, graph, steps, data = 5, 25, 1, 1, 2 // the numbers of fields
	within := func(field protowire.Number, value []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), value)
	}
	read := func(message []byte) error {
		frames := Frames{From: bytes.NewReader(append(binary.LittleEndian.AppendUint32(nil, uint32(len(message))), message...))}
		return frames.Read(&pb.Request{})
	}
	emptySteps := bytes.Repeat(within(steps, nil), maxParts)
	if err := read(within(publish, within(graph, emptySteps))); !errors.Is(err, ErrMalformed) {
		t.Errorf("a graph of empty steps gives %v", err)
	}
	if err := read(within(write, within(data, emptySteps))); err != nil {
		t.Errorf("the same bytes as data give %v", err)
	}
}
