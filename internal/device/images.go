package device

import (
	"slices"
	"sync"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/simt"
	"github.com/heddle-gpu/heddle/internal/texture"
)

// maxInlined bounds the forms of one kernel that are made for its images. Launches with yet other styles use the services.
const maxInlined = 32

// inliner keeps the forms of a kernel in which ordinary operations stand in for its services on images.
type inliner struct {
	*texture.Inliner
	mu    sync.Mutex
	forms []inlined
}

type inlined struct {
	styles []texture.Style
	*code
}

// inlineImages returns the form of a kernel that suits the images of a launch, and makes l a launch of that.
// The checker and the timing model must see each lookup, and the interpreter, when it is asked for, is the reference.
func (s *System) inlineImages(c *code, l *simt.Launch) (_ *code, err error) {
	n := c.images
	if n.Inliner == nil || c.checked != nil || s.timeline != nil || s.engines.mode == Interp {
		return c, nil
	}
	defer recoverInto(&err, "preparing a kernel for its images")
	styles, params := n.Bind(l, s.peek)
	n.mu.Lock()
	defer n.mu.Unlock()
	i := slices.IndexFunc(n.forms, func(form inlined) bool { return slices.Equal(form.styles, styles) })
	if i < 0 && len(n.forms) == maxInlined {
		return c, nil
	} else if i < 0 {
		i, n.forms = len(n.forms), append(n.forms, inlined{styles, newCode(n.Inline(styles))})
	}
	l.Kernel, l.Params = n.forms[i].Func, params
	return n.forms[i].code, nil
}

// peek is a texture.Peek. It leaves out registered memory, which the host may unmap meanwhile.
func (s *System) peek(address uint64) []byte {
	r, ok := s.space.Resolve(address)
	if !ok || !s.space.Contains(address) {
		return nil
	}
	return unsafe.Slice((*byte)(r.Pointer(address)), r.Size-(address-r.Start))
}
