package client

import (
	"bytes"
	"cmp"
	"math/bits"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/heddle-gpu/heddle/internal/memory"
	"github.com/heddle-gpu/heddle/internal/wire"
	"github.com/heddle-gpu/heddle/internal/wire/pb"
)

const (
	pageSize = 4096 // the unit in which memory is compared
	// mostOrdered is how many changed pages an exchange puts in order.
	mostOrdered   = 4096
	leastPatience = 2 * time.Millisecond
)

// mirror is memory that the program uses directly, and of which the session has a copy of its own: all such memory in
// a recording, and registered memory with a server. A third copy tells which of the two has changed a byte.
type mirror struct {
	memory.Allocation // Addr and Size are those of the part that is mirrored
	host, session     []byte
	shadow            []byte
	owner             any // the module of a variable
	readOnly          bool
	exposures         int
	checksum          uint32 // of the shadow, if summed
	summed            bool
}

type mirrors struct {
	ranges   []*mirror
	pulledAt time.Time
	patience time.Duration
	watched  []change // what the last exchange showed to a program that was not waiting
}

// change is what one side has done to a page.
type change struct {
	*mirror
	offset     int
	data, mask []byte
	count      int // of bytes
}

// track starts to mirror part of an allocation. The session's copy and the shadow are zero, or else a pull must follow.
func (c *Client) track(a memory.Allocation) (m *mirror, err error) {
	m = &mirror{Allocation: a, host: a.Bytes()}
	if m.session, err = c.link.view(a.Addr, a.Size); err != nil {
		return nil, err
	}
	if a.Size < memory.PageSize {
		m.shadow = make([]byte, a.Size)
	} else if m.shadow, err = unix.Mmap(-1, 0, int(a.Size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE); err != nil {
		return nil, memory.ErrOutOfMemory
	}
	c.mirrors.ranges = append(c.mirrors.ranges, m)
	return m, nil
}

// adopt is track for memory whose contents are the session's.
func (c *Client) adopt(a memory.Allocation) (*mirror, error) {
	m, err := c.track(a)
	if err != nil {
		return nil, err
	}
	copy(m.shadow, m.session)
	copy(m.host, m.shadow)
	return m, nil
}

func (c *Client) untrack(chosen func(*mirror) bool) {
	c.mirrors.watched = slices.DeleteFunc(c.mirrors.watched, func(w change) bool { return chosen(w.mirror) })
	c.mirrors.ranges = slices.DeleteFunc(c.mirrors.ranges, func(m *mirror) bool {
		gone := chosen(m)
		if gone && m.Size >= memory.PageSize {
			_ = unix.Munmap(m.shadow) // it was mapped
		}
		return gone
	})
}

func (c *Client) untrackAt(addr, size uint64) {
	c.untrack(func(m *mirror) bool { return m.Addr-addr < size })
}

func page(all []byte, offset int) []byte { return all[offset:min(offset+pageSize, len(all))] }

// scan finds what one side of each mirror has changed, and notes it in the shadow. The change is valid until found returns.
func (c *Client) scan(ofHost bool, found func(change)) {
	var broken []*mirror
	var data, mask []byte
	for _, m := range c.mirrors.ranges {
		side, other := m.session, m.host
		if ofHost {
			side, other = other, side
		} else if m.readOnly {
			continue
		}
		if touch(func() {
			for offset := 0; offset < len(side); offset += pageSize {
				shadow := page(m.shadow, offset)
				if bytes.Equal(page(side, offset), shadow) {
					continue
				}
				data = append(data[:0], page(side, offset)...) // it may be changing
				mask = append(mask[:0], make([]byte, (len(data)+7)/8)...)
				count := c.compare(data, shadow, page(other, offset), mask)
				if copy(shadow, data); count > 0 {
					m.summed = false
					found(change{m, offset, data, mask, count})
				}
			}
		}) != nil {
			broken = append(broken, m) // the program has unmapped memory that it had registered
		}
	}
	if broken != nil {
		c.untrack(func(m *mirror) bool { return slices.Contains(broken, m) })
	}
}

// compare sets the bits of a mask where data differs from the shadow, and counts them.
func (c *Client) compare(data, shadow, other, mask []byte) (count int) {
	for i := range mask {
		from, to := 8*i, min(8*i+8, len(data))
		if string(data[from:to]) == string(shadow[from:to]) {
			continue
		}
		for j := from; j < to; j++ {
			if data[j] != shadow[j] {
				mask[i] |= 1 << (j - from)
				if theirs := other[j]; theirs != shadow[j] && theirs != data[j] {
					c.conflict()
				}
			}
		}
		count += bits.OnesCount8(mask[i])
	}
	return count
}

// conflict fails the devices, since one side's change is lost.
func (c *Client) conflict() {
	if c.devices()[0].Err() != nil {
		return
	}
	text := "the host and a kernel changed the same bytes at the same time, which is not supported "
	if c.log.note(pb.Note_NOTE_CONFLICT); c.log != nil {
		text += "while recording"
	} else {
		text += "in registered memory with --connect: use managed or pinned memory"
	}
	c.logf("%s", text)
	c.failAll(wire.DecodeError(&pb.Error{Code: pb.Code_CODE_NOT_SUPPORTED, Message: text}))
}

// push gives the session what the program has written.
func (c *Client) push() {
	if len(c.mirrors.ranges) > 0 {
		c.scan(true, c.pusher())
	}
}

// pusher returns a function for the changes of one scan.
func (c *Client) pusher() func(change) {
	first := true
	return func(ch change) {
		if first { // any change may be the one that lets a queue go on
			first = false
			c.logWatched()
			c.restage()
		}
		if !c.busy { // whole pages compress better, and do not depend on what was there
			ch.mask = nil
		}
		wire.Store(page(ch.session, ch.offset), ch.data, ch.mask)
		c.log.request(&pb.Request{Call: &pb.Request_Write{Write: &pb.Write{Address: ch.Addr + uint64(ch.offset), Data: ch.data, Mask: ch.mask}}})
	}
}

// pull gives the program what the session has written.
func (c *Client) pull() {
	if c.busy && len(c.mirrors.ranges) > 0 && c.lost == nil {
		c.scan(false, pullChange)
		c.mirrors.pulledAt = time.Now()
	}
}

func pullChange(ch change) { wire.Store(page(ch.host, ch.offset), ch.data, ch.mask) }

// exchange is push and pull while work runs, for a program and a kernel that signal to each other through memory.
func (c *Client) exchange() {
	s := &c.mirrors
	if len(s.ranges) == 0 || time.Since(s.pulledAt) < s.patience {
		return
	}
	start := time.Now()
	c.inOrder(true, c.pusher())
	if seen := c.inOrder(false, pullChange); len(seen) > 0 && c.waiting == 0 {
		s.watched, s.patience = append(s.watched[max(len(s.watched)-mostOrdered, 0):], seen...), max(s.patience/2, leastPatience)
	}
	s.pulledAt = time.Now().Add(8 * time.Since(start)) // so that comparing takes little of a core
}

// inOrder passes on one side's changes so that a flag comes after the data that it stands for, as far as can be told:
// it looks twice, since the data may be on a page that it has passed, and leaves the smallest changes until last.
func (c *Client) inOrder(ofHost bool, apply func(change)) (last []change) {
	merged := map[pageKey]*change{}
	for range 2 {
		c.scan(ofHost, func(ch change) {
			switch earlier := merged[pageKey{ch.mirror, ch.offset}]; {
			case earlier != nil:
				copy(earlier.data, ch.data)
				for i := range ch.mask {
					earlier.mask[i] |= ch.mask[i]
				}
			case len(merged) < mostOrdered || ch.count < pageSize/16:
				ch.data, ch.mask = bytes.Clone(ch.data), bytes.Clone(ch.mask)
				merged[pageKey{ch.mirror, ch.offset}] = &ch
			default:
				apply(ch)
			}
		})
	}
	for _, ch := range merged {
		last = append(last, *ch)
	}
	slices.SortFunc(last, func(a, b change) int { return cmp.Or(b.count-a.count, cmp.Compare(a.Addr, b.Addr), a.offset-b.offset) })
	return slices.DeleteFunc(last, func(ch change) bool {
		return !slices.Contains(c.mirrors.ranges, ch.mirror) || touch(func() { apply(ch) }) != nil
	})
}

// pageKey names a page.
type pageKey struct {
	*mirror
	offset int
}

// logWatched comes before whatever the program does to the device, which it may do because of what it saw in memory.
func (c *Client) logWatched() {
	for _, w := range c.mirrors.watched {
		if now := page(w.session, w.offset); c.log != nil && bytes.Equal(now, w.data) { // a passing state might be missed
			c.log.digest(&pb.Digest{Address: w.Addr + uint64(w.offset), Size: uint64(len(now)), Checksum: wire.Checksum(w.data), Watched: true})
		}
	}
	c.mirrors.watched = nil
}

// logDigests records what the program can read, once work is known to have finished. That includes what the session
// has left alone, since a replay might not.
func (c *Client) logDigests() {
	c.mirrors.watched = nil
	for _, m := range c.mirrors.ranges {
		c.logDigest(m)
	}
}

func (c *Client) logDigest(m *mirror) {
	if c.log == nil || m.readOnly {
		return
	}
	if !m.summed {
		m.checksum, m.summed = wire.Checksum(m.shadow), true
	}
	c.log.digest(&pb.Digest{Address: m.Addr, Size: m.Size, Checksum: m.checksum})
}
