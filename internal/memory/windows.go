package memory

import (
	"sync"

	"github.com/heddle-gpu/heddle/internal/simt"
)

// windows are the regions through which kernels reach registered host memory. They have a lock of their own, so that
// a kernel never waits for an allocation.
type windows struct {
	mu      sync.RWMutex
	regions tree[simt.Region]
}

func (w *windows) open(r simt.Region) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.regions.insert(r.Start, r.Size, r)
}

func (w *windows) close(start uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.regions.remove(start)
}

func (w *windows) at(addr uint64) (simt.Region, bool) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	if n := w.regions.at(addr); n != nil {
		return n.value, true
	}
	return simt.Region{}, false
}
