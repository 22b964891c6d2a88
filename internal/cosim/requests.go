package cosim

import "fmt"

// Kind is what a request does. The numbers are those of heddle_gpu.h.
type Kind uint8

// The kinds.
const (
	Read Kind = iota
	Write
	Atomic
)

// Request is an access to the other simulator's memory.
type Request struct {
	Tag, Addr, Size uint64
	Kind            Kind
	Source          int    // the SM, or the slice of the L2
	Host            bool   // it is to the simulated CPU's memory
	Data            []byte // of a write to the host, until it is completed
}

// requests are those that wait to be popped, or to be completed.
type requests struct {
	ready       fifo[Request]
	outstanding map[uint64]outstanding
	lastTag     uint64
}

type outstanding struct {
	into []byte // for the bytes of a read of the host
	done func()
}

func (q *requests) send(r Request, into []byte, done func()) {
	q.lastTag++
	r.Tag = q.lastTag
	q.outstanding[r.Tag] = outstanding{into, done}
	q.ready.push(r)
}

// PopRequest returns the next memory request, if there is one.
func (q *requests) PopRequest() (Request, bool) { return q.ready.pop() }

// Complete ends a request. A read of the host needs its bytes.
func (q *requests) Complete(tag uint64, data []byte) error {
	o, ok := q.outstanding[tag]
	switch {
	case !ok:
		return fmt.Errorf("no request with tag %d is outstanding", tag)
	case o.into != nil && len(data) != len(o.into):
		return fmt.Errorf("a read of %d bytes of the host's memory was given %d", len(o.into), len(data))
	}
	delete(q.outstanding, tag)
	copy(o.into, data)
	o.done()
	return nil
}

type fifo[T any] []T

func (f *fifo[T]) push(x T) { *f = append(*f, x) }

func (f *fifo[T]) pop() (x T, ok bool) {
	if ok = len(*f) > 0; ok {
		x, (*f)[0], *f = (*f)[0], x, (*f)[1:]
	}
	return x, ok
}
