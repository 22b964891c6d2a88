package wire

import (
	"hash/crc32"
	"sync"

	"github.com/heddle-gpu/heddle/internal/wire/pb"
)

// Inbox keeps the replies of a session in this process, for one reader.
type Inbox struct {
	arrived chan struct{}

	mu      sync.Mutex
	replies []*pb.Reply
}

// NewInbox returns an empty one.
func NewInbox() *Inbox { return &Inbox{arrived: make(chan struct{}, 1)} }

// Put is what NewSession takes.
func (b *Inbox) Put(r *pb.Reply) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.replies = append(b.replies, r)
	select {
	case b.arrived <- struct{}{}:
	default:
	}
}

// Take returns the oldest reply, or nil.
func (b *Inbox) Take() (r *pb.Reply) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.replies) > 0 {
		r, b.replies[0], b.replies = b.replies[0], nil, b.replies[1:]
	}
	return r
}

// Empty reports whether Take would return nil.
func (b *Inbox) Empty() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.replies) == 0
}

// Arrived is ready when a reply may have come since Take last returned nil.
func (b *Inbox) Arrived() <-chan struct{} { return b.arrived }

// Checksum is that of a Digest.
func Checksum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }
