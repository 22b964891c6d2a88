package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

const (
	// MaxMessage is the most bytes that a message may have.
	MaxMessage = 256 << 20
	// Chunk is how much data Heddle itself puts in one message.
	Chunk = 1 << 20

	maxNesting = 1000 // of messages; a graph within a graph takes three
	headerSize = 4
	// maxParts bounds the memory of a message that has been read. A part may take two bytes, and a hundred once read.
	maxParts = 1 << 23
)

// ErrMalformed is for bytes that are no message, or too long a one.
var ErrMalformed = errors.New("malformed message")

// AppendFrame appends a message's length, as four bytes with the lowest first, and then the message.
func AppendFrame(to []byte, m proto.Message) ([]byte, error) {
	start := len(to)
	to, err := proto.MarshalOptions{}.MarshalAppend(append(to, 0, 0, 0, 0), m)
	if err != nil {
		return to[:min(start, len(to))], err
	}
	size := len(to) - start - headerSize
	if size > MaxMessage {
		return to[:start], oversized(size)
	}
	binary.LittleEndian.PutUint32(to[start:], uint32(size))
	return to, nil
}

func oversized(size int) error {
	return fmt.Errorf("%w: %d bytes are over the limit of %d", ErrMalformed, size, MaxMessage)
}

// Frames reads what AppendFrame wrote.
type Frames struct {
	From   io.Reader
	buffer []byte
}

// Next returns the next frame, with its length. It is valid until the next call. The error is io.EOF only between frames.
func (f *Frames) Next() ([]byte, error) {
	if cap(f.buffer) > 4*Chunk {
		f.buffer = nil
	}
	f.buffer = append(f.buffer[:0], 0, 0, 0, 0)
	if _, err := io.ReadFull(f.From, f.buffer); err != nil {
		return nil, err
	}
	size := int(binary.LittleEndian.Uint32(f.buffer))
	if size > MaxMessage {
		return nil, oversized(size)
	}
	for have := headerSize; have < headerSize+size; have = len(f.buffer) { // memory grows only as bytes come
		step := min(headerSize+size-have, max(have, 2*Chunk))
		f.buffer = slices.Grow(f.buffer, step)[:have+step]
		if _, err := io.ReadFull(f.From, f.buffer[have:]); errors.Is(err, io.EOF) {
			return nil, io.ErrUnexpectedEOF
		} else if err != nil {
			return nil, err
		}
	}
	return f.buffer, nil
}

// Read reads the next frame into m.
func (f *Frames) Read(m proto.Message) error {
	frame, err := f.Next()
	if err != nil {
		return err
	}
	if len(frame) > maxParts && countParts(frame[headerSize:], m.ProtoReflect().Descriptor(), maxNesting) > maxParts {
		return fmt.Errorf("%w: it has over %d parts", ErrMalformed, maxParts)
	}
	if err := (proto.UnmarshalOptions{RecursionLimit: maxNesting}).Unmarshal(frame[headerSize:], m); err != nil {
		return fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return nil
}

// countParts counts the messages within one and the items of its lists, up to a little over maxParts, or to a fault.
func countParts(data []byte, of protoreflect.MessageDescriptor, depth int) (parts int) {
	for len(data) > 0 && depth > 0 && parts <= maxParts {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			break
		}
		var value []byte
		if kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(data)
			value, _ = protowire.ConsumeBytes(data[tagSize:])
		}
		switch field := of.Fields().ByNumber(number); {
		case field == nil:
		case field.Message() != nil:
			parts += 1 + countParts(value, field.Message(), depth-1)
		case field.IsPacked():
			parts += max(len(value), 1) // at most
		case field.IsList():
			parts++
		}
		data = data[size:]
	}
	return parts
}
