package cudart

import (
	"slices"
	"unsafe"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/entry"
	"github.com/heddle-gpu/heddle/internal/device"
)

func nodeRows() []row {
	general := GeneralCodec(Codecs())
	return slices.Concat(
		KernelCodec.Rows("cudaGraph", "Kernel", ""),
		copyCodec.Rows("cudaGraph", "Memcpy", ""),
		FillCodec.Rows("cudaGraph", "Memset", ""),
		hostCodec.Rows("cudaGraph", "Host", ""),
		[]row{
			entry.Of5("cudaGraphAddNode", general.Add).In(12),
			entry.Of6("cudaGraphAddNode_v2", general.AddWithData).In(12),
			entry.Of6("cudaGraphAddNode", general.AddWithData).In(13),
			entry.Of2("cudaGraphNodeGetParams", general.Get),
			entry.Of2("cudaGraphNodeSetParams", general.Set),
			entry.Of3("cudaGraphExecNodeSetParams", general.SetInExec),
			entry.Of4("cudaGraphAddEmptyNode", (*Call).addEmptyNode),
			entry.Of5("cudaGraphAddMemAllocNode", allocationCodec.Add),
			entry.Of2("cudaGraphMemAllocNodeGetParams", allocationCodec.Get),
			entry.Of5("cudaGraphAddMemFreeNode", freeCodec.addValue),
			entry.Of2("cudaGraphMemFreeNodeGetParams", freeCodec.Get),
			entry.Of5("cudaGraphAddChildGraphNode", childCodec.addValue),
			entry.Of2("cudaGraphChildGraphNodeGetGraph", childCodec.getValue),
			entry.Of3("cudaGraphExecChildGraphNodeSetParams", childCodec.setValueInExec),
			entry.Of8("cudaGraphAddMemcpyNode1D", (*Call).addCopy1D),
			entry.Of5("cudaGraphMemcpyNodeSetParams1D", (*Call).setCopy1D),
			entry.Of6("cudaGraphExecMemcpyNodeSetParams1D", (*Call).setCopy1DInExec),
		},
		eventNodeRows("EventRecord", eventCodec(cuda.RecordNode)),
		eventNodeRows("EventWait", eventCodec(cuda.WaitNode)),
		symbolCopy(true).rows("ToSymbol"),
		symbolCopy(false).rows("FromSymbol"),
	)
}

func eventNodeRows(kind string, k Codec) []row {
	return []row{
		entry.Of5("cudaGraphAdd"+kind+"Node", k.addValue),
		entry.Of2("cudaGraph"+kind+"NodeGetEvent", k.getValue),
		entry.Of2("cudaGraph"+kind+"NodeSetEvent", k.setValue),
		entry.Of3("cudaGraphExec"+kind+"NodeSetEvent", k.setValueInExec),
	}
}

// Codec translates between a node's work and the C struct of its parameters. Its methods are entry points.
type Codec struct {
	read  func(*Call, unsafe.Pointer) (cuda.Work, error)
	write func(*Call, *cuda.Work, unsafe.Pointer) error
	made  func(*cuda.Work, unsafe.Pointer) // stores what adding a node returns in the struct, if anything
}

// NewCodec returns the codec of a type of node whose struct is a P.
func NewCodec[P any](t cuda.NodeType, read func(*Call, *P) (cuda.Work, error), write func(*Call, *cuda.Work, *P)) Codec {
	return Codec{
		read: func(c *Call, p unsafe.Pointer) (cuda.Work, error) {
			w, err := read(c, (*P)(p))
			w.Type = t
			return w, err
		},
		write: func(c *Call, w *cuda.Work, p unsafe.Pointer) error {
			if w.Type != t {
				return cuda.InvalidValue
			}
			write(c, w, (*P)(p))
			return nil
		},
	}
}

// InContext returns the codec of a struct that has k's at one offset, and at another the context to use, or null.
func (k Codec) InContext(offset, contextOffset uintptr) Codec {
	context := func(p unsafe.Pointer) *cuda.Handle { return (*cuda.Handle)(unsafe.Add(p, contextOffset)) }
	return Codec{
		read: func(c *Call, p unsafe.Pointer) (w cuda.Work, err error) {
			err = c.WithCurrent(*context(p), func() (err error) {
				w, err = k.read(c, unsafe.Add(p, offset))
				return err
			})
			return w, err
		},
		write: func(c *Call, w *cuda.Work, p unsafe.Pointer) error {
			err := k.write(c, w, unsafe.Add(p, offset))
			if err == nil {
				*context(p) = w.Context.Handle
			}
			return err
		},
	}
}

// Rows returns the four functions that most types of node have: add, get, set, and set in an executable graph.
func (k Codec) Rows(prefix, kind, suffix string) []entry.Entry[*Call] {
	return []row{
		entry.Of5(prefix+"Add"+kind+"Node"+suffix, k.Add),
		entry.Of2(prefix+kind+"NodeGetParams"+suffix, k.Get),
		entry.Of2(prefix+kind+"NodeSetParams"+suffix, k.Set),
		entry.Of3(prefix+"Exec"+kind+"NodeSetParams"+suffix, k.SetInExec),
	}
}

func (k Codec) withWork(c *Call, p unsafe.Pointer, f func(cuda.Work) error) error {
	if p == nil {
		return cuda.InvalidValue
	}
	w, err := k.read(c, p)
	if err != nil {
		return err
	}
	return f(w)
}

// Add adds a node.
func (k Codec) Add(c *Call, out *cuda.Handle, graph cuda.Handle, after *cuda.Handle, count uint64, p unsafe.Pointer) error {
	return k.AddWithData(c, out, graph, after, nil, count, p)
}

// AddWithData adds a node whose edges have data.
func (k Codec) AddWithData(c *Call, out *cuda.Handle, graph cuda.Handle, after *cuda.Handle, data *cuda.EdgeData, count uint64,
	p unsafe.Pointer,
) error {
	edges, err := c.edgesFrom(after, data, count)
	if err != nil || out == nil {
		return cuda.InvalidValue
	}
	return use(c, graph, func(g *cuda.Graph) error {
		return k.withWork(c, p, func(w cuda.Work) error {
			n, err := g.Add(w, edges)
			if err != nil {
				return err
			}
			*out = n.Handle
			return n.Inspect(func(w *cuda.Work) error {
				if k.made != nil {
					k.made(w, p)
				}
				return nil
			})
		})
	})
}

// Get stores a node's parameters.
func (k Codec) Get(c *Call, node cuda.Handle, p unsafe.Pointer) error {
	if p == nil {
		return cuda.InvalidValue
	}
	return use(c, node, func(n *cuda.Node) error { return n.Inspect(func(w *cuda.Work) error { return k.write(c, w, p) }) })
}

// Set sets a node's parameters.
func (k Codec) Set(c *Call, node cuda.Handle, p unsafe.Pointer) error {
	return use(c, node, func(n *cuda.Node) error { return k.withWork(c, p, n.Set) })
}

// SetInExec sets the parameters that a node has in an executable graph.
func (k Codec) SetInExec(c *Call, exec, node cuda.Handle, p unsafe.Pointer) error {
	return useBoth(c, exec, node, func(x *cuda.Exec, n *cuda.Node) error {
		return k.withWork(c, p, func(w cuda.Work) error { return x.Set(n, w) })
	})
}

// startingWith returns a struct that has a handle or an address first, and then zeros.
func startingWith(value uint64) unsafe.Pointer { return unsafe.Pointer(&[2]uint64{value}) }

func (k Codec) addValue(c *Call, out *cuda.Handle, graph cuda.Handle, after *cuda.Handle, count, value uint64) error {
	return k.Add(c, out, graph, after, count, startingWith(value))
}

func (k Codec) getValue(c *Call, node cuda.Handle, out *uint64) error {
	p := startingWith(0)
	err := k.Get(c, node, p)
	return cuda.Answer(out, *(*uint64)(p), err)
}

func (k Codec) setValue(c *Call, node cuda.Handle, value uint64) error {
	return k.Set(c, node, startingWith(value))
}

func (k Codec) setValueInExec(c *Call, exec, node cuda.Handle, value uint64) error {
	return k.SetInExec(c, exec, node, startingWith(value))
}

func (c *Call) addEmptyNode(out *cuda.Handle, graph cuda.Handle, after *cuda.Handle, count uint64) error {
	return emptyCodec.addValue(c, out, graph, after, count, 0)
}

// generalParams is cudaGraphNodeParams, or CUgraphNodeParams.
type generalParams struct {
	nodeType cuda.NodeType
	reserved [3]uint32
	union    [29]uint64
	last     uint64
}

// GeneralCodec returns the codec of the struct that can describe any node, given one for each member of its union.
func GeneralCodec(codecs map[cuda.NodeType]Codec) Codec {
	parts := func(p unsafe.Pointer) (*generalParams, unsafe.Pointer) {
		return (*generalParams)(p), unsafe.Pointer(&(*generalParams)(p).union)
	}
	return Codec{
		read: func(c *Call, p unsafe.Pointer) (cuda.Work, error) {
			general, union := parts(p)
			k, known := codecs[general.nodeType]
			switch {
			case general.nodeType == cuda.SemaphoreSignalNode || general.nodeType == cuda.SemaphoreWaitNode:
				return cuda.Work{}, c.Process.Unsupported("a graph node for an external semaphore")
			case !known || general.reserved != [3]uint32{} || general.last != 0:
				return cuda.Work{}, cuda.InvalidValue
			}
			return k.read(c, union)
		},
		write: func(c *Call, w *cuda.Work, p unsafe.Pointer) error {
			general, union := parts(p)
			k, known := codecs[w.Type]
			if !known {
				return c.Process.Unsupported("describing a node of memory operations through the runtime API")
			}
			*general = generalParams{nodeType: w.Type}
			return k.write(c, w, union)
		},
		made: func(w *cuda.Work, p unsafe.Pointer) {
			if _, union := parts(p); codecs[w.Type].made != nil {
				codecs[w.Type].made(w, union)
			}
		},
	}
}

func linearCopy(dst, src cuda.Pointer, size uint64, kind direction) unsafe.Pointer {
	side := func(p cuda.Pointer) boxSide { return boxSide{pitchedPointer: pitchedPointer{p, size, size, 1}} }
	return unsafe.Pointer(&boxCopy{src: side(src), dst: side(dst), extent: device.Linear(size), kind: kind})
}

func (c *Call) addCopy1D(out *cuda.Handle, graph cuda.Handle, after *cuda.Handle, count uint64, dst, src cuda.Pointer, size uint64,
	kind direction,
) error {
	return copyCodec.Add(c, out, graph, after, count, linearCopy(dst, src, size, kind))
}

func (c *Call) setCopy1D(node cuda.Handle, dst, src cuda.Pointer, size uint64, kind direction) error {
	return copyCodec.Set(c, node, linearCopy(dst, src, size, kind))
}

func (c *Call) setCopy1DInExec(exec, node cuda.Handle, dst, src cuda.Pointer, size uint64, kind direction) error {
	return copyCodec.SetInExec(c, exec, node, linearCopy(dst, src, size, kind))
}

// symbolCopy is a copy to a variable or, if it is false, from one.
type symbolCopy bool

func (toSymbol symbolCopy) rows(suffix string) []row {
	return []row{
		entry.Of9("cudaGraphAddMemcpyNode"+suffix, toSymbol.add),
		entry.Of6("cudaGraphMemcpyNodeSetParams"+suffix, toSymbol.set),
		entry.Of7("cudaGraphExecMemcpyNodeSetParams"+suffix, toSymbol.setInExec),
	}
}

func (toSymbol symbolCopy) with(c *Call, dst, src cuda.Pointer, size, offset uint64, kind direction, f func(unsafe.Pointer) error) (err error) {
	if toSymbol {
		dst, err = c.inSymbol(dst, offset, size, kind, kind.toDevice())
	} else {
		src, err = c.inSymbol(src, offset, size, kind, kind.fromDevice())
	}
	if err != nil {
		return err
	}
	return f(linearCopy(dst, src, size, kind))
}

func (toSymbol symbolCopy) add(c *Call, out *cuda.Handle, graph cuda.Handle, after *cuda.Handle, count uint64, dst, src cuda.Pointer,
	size, offset uint64, kind direction,
) error {
	return toSymbol.with(c, dst, src, size, offset, kind, func(p unsafe.Pointer) error { return copyCodec.Add(c, out, graph, after, count, p) })
}

func (toSymbol symbolCopy) set(c *Call, node cuda.Handle, dst, src cuda.Pointer, size, offset uint64, kind direction) error {
	return toSymbol.with(c, dst, src, size, offset, kind, func(p unsafe.Pointer) error { return copyCodec.Set(c, node, p) })
}

func (toSymbol symbolCopy) setInExec(c *Call, exec, node cuda.Handle, dst, src cuda.Pointer, size, offset uint64, kind direction) error {
	return toSymbol.with(c, dst, src, size, offset, kind, func(p unsafe.Pointer) error { return copyCodec.SetInExec(c, exec, node, p) })
}
