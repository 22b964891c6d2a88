package device

import (
	"slices"
	"sync"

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
	code   *code // nil if it would be too large
}

// inlineImages returns the form of a kernel that suits the images of a launch, and makes l a launch of that.
// The checker and the timing model must see each lookup.
func (s *System) inlineImages(c *code, l *simt.Launch) (_ *code, err error) {
	n := c.images
	if n.Inliner == nil || c.checked != nil || s.timeline != nil {
		return c, nil
	}
	defer recoverInto(&err, "preparing a kernel for its images")
	styles, params := n.Bind(l, s.peek)
	if form := n.formFor(styles); form != nil {
		c, l.Kernel, l.Params = form, form.Func, params
	}
	return c, nil
}

func (n *inliner) formFor(styles []texture.Style) *code {
	n.mu.Lock()
	defer n.mu.Unlock()
	if i := slices.IndexFunc(n.forms, func(form inlined) bool { return slices.Equal(form.styles, styles) }); i >= 0 {
		return n.forms[i].code
	}
	if len(n.forms) == maxInlined {
		return nil
	}
	form := inlined{styles: styles}
	if f := n.Inline(styles); f != nil {
		form.code = newCode(f)
	}
	n.forms = append(n.forms, form)
	return form.code
}

// peek is a texture.Peek. It leaves out registered memory, which the host may unmap meanwhile.
func (s *System) peek(address uint64) []byte {
	r, ok := s.space.Resolve(address)
	if !ok || !s.space.Contains(address) {
		return nil
	}
	return r.From(address)
}
