package cosim

// hostMemory is the engine that moves packets and copies through a simulated CPU's memory. It sends a request each
// cycle, for its transfers in turn, so that a call does not wait behind a long copy.
type hostMemory struct {
	*requests
	requestSize uint64
	room        uint64 // for more requests
	transfers   fifo[*transfer]
}

type transfer struct {
	kind    Kind
	addr    uint64
	unsent  []byte
	pending int
	done    func()
}

// Read implements packets.Memory.
func (h *hostMemory) Read(addr uint64, into []byte, done func()) { h.begin(Read, addr, into, done) }

// Write implements packets.Memory.
func (h *hostMemory) Write(addr uint64, from []byte, done func()) { h.begin(Write, addr, from, done) }

func (h *hostMemory) begin(kind Kind, addr uint64, data []byte, done func()) {
	if len(data) == 0 {
		done()
	} else {
		h.transfers.push(&transfer{kind: kind, addr: addr, unsent: data, done: done})
	}
}

func (h *hostMemory) tick() {
	if h.room == 0 || len(h.transfers) == 0 {
		return
	}
	t, _ := h.transfers.pop()
	size := min(h.requestSize-t.addr%h.requestSize, uint64(len(t.unsent)))
	r, into := Request{Addr: t.addr, Size: size, Kind: t.kind, Host: true}, t.unsent[:size]
	if t.kind == Write {
		r.Data, into = into, nil
	}
	if t.addr, t.unsent = t.addr+size, t.unsent[size:]; len(t.unsent) > 0 {
		h.transfers.push(t)
	}
	h.room--
	t.pending++
	h.send(r, into, func() {
		h.room++
		if t.pending--; t.pending == 0 && len(t.unsent) == 0 {
			t.done()
		}
	})
}
