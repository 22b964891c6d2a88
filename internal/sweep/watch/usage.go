package watch

import (
	"maps"
	"path/filepath"
	"slices"
)

// Usage is what a command did with files.
type Usage struct {
	Inputs     []Input
	Reread     []string // the files that it wrote anew, and then opened to read
	ReadsStdin bool
	// Unknown says why Inputs may not be all that it depends on.
	Unknown string
}

// observer collects a Usage.
type observer struct {
	Usage
	files    *Files
	creates  func(path string)
	paths    map[string]*history
	overlook bool // what is seen, during one call
}

// history is what has happened to one path.
type history struct {
	depth Depth
	state string
	names []string // of a folder that was listed

	mayChange bool
	created   bool   // by opening it
	replaced  *stamp // what was there before, if the command began by replacing it
}

func (o *observer) history(path string) *history {
	if o.files.ignores(path) {
		return nil
	}
	if o.paths[path] == nil {
		o.paths[path] = new(history)
	}
	return o.paths[path]
}

// see notes that the command is about to learn something of a file.
func (o *observer) see(path string, depth Depth) {
	h := o.history(path)
	if h == nil || o.overlook {
		return
	}
	if depth == Read && h.created {
		o.Reread, h.created = append(o.Reread, path), false
	}
	// A folder is opened to read before it is listed.
	if depth == h.depth || depth == Looked && h.depth != 0 || h.depth == Listed {
		return
	}
	if h.replaced != nil && *h.replaced != stampOf(path) { // it has only what the command put there
		return
	}
	if h.depth = depth; depth == Listed {
		h.names = o.files.names(path)
		return
	}
	h.state = o.files.state(path, depth, nil)
	if depth == Read && h.state == special {
		o.Unknown = "it reads " + path + ", which is not a plain file"
	}
	if target, err := filepath.EvalSymlinks(path); err == nil && depth == Read { // the link may be the command's own
		o.see(target, depth)
	}
}

// change notes that the command may alter a file.
func (o *observer) change(path string) *history {
	h := o.history(path)
	if h != nil {
		h.mayChange = true
	}
	return h
}

// replace notes that the command is about to remove a file, or to put another in its place.
func (o *observer) replace(path string) *history {
	h := o.change(path)
	if h == nil || h.replaced != nil {
		return h
	}
	if h.depth == Looked && h.state != missing { // as rm and cp do first
		h.depth = 0
	}
	if h.depth == 0 {
		h.replaced = new(stampOf(path))
	}
	return h
}

// create notes that the command is about to write a file anew.
func (o *observer) create(path string) {
	if h := o.replace(path); h != nil {
		if h.created = true; o.creates != nil {
			o.creates(path)
		}
	}
}

// finish lists the inputs of a command that has ended.
func (o *observer) finish() Usage {
	paths := slices.Sorted(maps.Keys(o.paths))
	outputs := map[string][]string{}
	for _, path := range paths {
		if o.paths[path].mayChange {
			outputs[filepath.Dir(path)] = append(outputs[filepath.Dir(path)], filepath.Base(path))
		}
	}
	for _, path := range paths {
		h := o.paths[path]
		if h.depth == 0 {
			continue
		}
		in := Input{Path: path, Depth: h.depth, State: h.state}
		if h.depth == Listed {
			in.State, in.Outputs = listing(h.names, outputs[path]), outputs[path]
		}
		if h.mayChange && h.depth == Looked && o.files.state(path, Looked, nil) != h.state { // as a log is, for its heading
			in.Depth = Found
		}
		if h.mayChange {
			left := o.files.state(path, in.Depth, in.Outputs)
			in.State, in.Written = left, left != in.State
		}
		o.Inputs = append(o.Inputs, in)
	}
	return o.Usage
}
