package device

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heddle-gpu/heddle/internal/ir"
	"github.com/heddle-gpu/heddle/internal/simt"
)

// Engine says what runs kernels.
type Engine uint8

// The engines.
const (
	// Auto uses cached native code if there is any. Otherwise it starts in the interpreter, compiles in the background
	// once that is worth it, and switches between blocks.
	Auto Engine = iota
	// Native compiles before the first launch. A kernel that cannot be compiled runs in the interpreter.
	Native
	Interp
)

var engineNames = [...]string{Auto: "auto", Native: "native", Interp: "interp"}

func (e Engine) String() string { return engineNames[e] }

// ParseEngine is the reverse of Engine.String. The empty name is Auto.
func ParseEngine(name string) (Engine, error) {
	i := slices.Index(engineNames[:], name)
	if i < 0 && name != "" {
		return Auto, fmt.Errorf("unknown engine %q: the engines are %s", name, strings.Join(engineNames[:], ", "))
	}
	return Engine(max(i, 0)), nil
}

// A kernel is worth compiling once the interpreter has taken, or is about to take, this long. That is less than clang
// needs, because the result is cached for later runs.
const (
	worthBase         = 4 * time.Millisecond
	worthPerOperation = 5 * time.Microsecond
)

const abandonPatience = 10 * time.Millisecond

// engines is what a system's kernels share in choosing and preparing their engine.
type engines struct {
	mode     Engine
	verbose  bool
	log      *serialWriter
	compiler compiler
	permits  chan struct{} // one for each background compilation that may run at once
	missing  atomic.Pointer[error]

	background context.Context
	cancel     context.CancelFunc
	mu         sync.Mutex // orders cancel with compiling.Go
	compiling  sync.WaitGroup
}

func newEngines(opts Options, log *serialWriter, cores int) *engines {
	e := &engines{
		mode: opts.Engine, verbose: opts.Verbose, log: log, compiler: newCompiler(opts),
		permits: make(chan struct{}, max(cores/2, 1)),
	}
	e.background, e.cancel = context.WithCancel(context.Background())
	return e
}

// abandon ends background compilation for good. It stays long enough for clang to be killed, but not for the
// vectoriser, which cannot be interrupted and then starts no clang.
func (e *engines) abandon() {
	e.mu.Lock()
	e.cancel()
	e.mu.Unlock()
	ended := make(chan struct{})
	go func() {
		e.compiling.Wait()
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(abandonPatience):
	}
}

// specialisation is what native code knows of a launch.
type specialisation struct {
	code      *code // see System.inlineImages
	block     simt.Dim3
	unshifted bool // the offsets in its parameters are zeros; see lower.Signature.OffsetSize
}

// variant is a kernel for one specialisation.
type variant struct {
	specialisation
	kernel  *Kernel
	source  *ir.Func // of native code
	engines *engines
	ready   func() error // sets current
	current atomic.Pointer[executable]

	undecided   atomic.Bool  // it is interpreted, and may yet be compiled
	interpreted atomic.Int64 // nanoseconds so far
	compiled    compiledProgram
}

// executable is a variant on one engine.
type executable struct {
	program     simt.Program
	runners     sync.Pool
	nanoseconds atomic.Int64 // that a unit took lately; 0 if none has run
}

func (e *executable) unitTime() time.Duration { return time.Duration(e.nanoseconds.Load()) }

func (e *executable) runner() *runner {
	if r, ok := e.runners.Get().(*runner); ok {
		return r
	}
	return &runner{executable: e}
}

// variant returns k for a launch, ready to run.
func (k *Kernel) variant(c *code, l *simt.Launch) (*variant, error) {
	key := specialisation{c, l.Block, k.OffsetSize > 0 && bytes.Count(l.Params[:k.OffsetSize], []byte{0}) == int(k.OffsetSize)}
	v := k.recent.Load()
	if v == nil || v.specialisation != key {
		k.mu.Lock()
		if v = k.variants[key]; v == nil {
			v = &variant{kernel: k, specialisation: key, engines: k.module.device.system.engines}
			v.ready = sync.OnceValue(v.chooseEngine)
			if k.variants == nil {
				k.variants = map[specialisation]*variant{}
			}
			k.variants[key] = v
		}
		k.mu.Unlock()
		k.recent.Store(v)
	}
	return v, v.ready()
}

func (v *variant) chooseEngine() (err error) {
	defer recoverInto(&err, "preparing kernel "+v.kernel.Name)
	if v.code.checked != nil {
		v.current.Store(&executable{program: v.code.checked})
		v.report("interp (checked)")
		return nil
	}
	if v.source = v.code.Func; v.unshifted && v.engines.mode != Interp {
		v.source = ir.WithZeroParams(v.source, v.kernel.OffsetSize)
	}
	why := "as asked"
	switch v.engines.mode {
	case Native:
		err := v.compile(context.Background())
		if err == nil {
			return nil
		}
		why = err.Error()
	case Auto:
		if p, ok := v.engines.compiler.cached(v.source, v.block); ok {
			return v.install(p)
		}
		why = "not worth compiling yet"
		v.undecided.Store(true)
	}
	v.current.Store(&executable{program: v.code.interpreter()})
	v.report("interp (" + why + ")")
	return nil
}

// account notes time spent running v, with units of unitTime each still to run, and compiles once that is worth it.
func (v *variant) account(elapsed, unitTime time.Duration, units uint64) {
	if !v.undecided.Load() {
		return
	}
	spent := time.Duration(v.interpreted.Add(int64(elapsed)))
	// The first blocks are slow, with cold caches and new pages, so it takes a while to trust the forecast.
	if worth := v.worth(); spent >= worth/4 && float64(spent)+float64(unitTime)*float64(units) >= float64(worth) {
		v.startCompiling()
	}
}

func (v *variant) worth() time.Duration {
	return worthBase + worthPerOperation*time.Duration(v.code.operations)
}

func (v *variant) startCompiling() {
	if !v.undecided.CompareAndSwap(true, false) {
		return
	}
	e := v.engines
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.background.Err() == nil {
		e.compiling.Go(v.compileInBackground)
	}
}

func (v *variant) compileInBackground() {
	e := v.engines
	e.permits <- struct{}{}
	defer func() { <-e.permits }()
	if e.background.Err() != nil || !v.kernel.module.Loaded() {
		return
	}
	defer v.kernel.module.device.system.borrowSeat()()
	if err := v.compile(e.background); err != nil && e.background.Err() == nil {
		v.report("interp (" + err.Error() + ")")
	}
}

func (v *variant) compile(ctx context.Context) (err error) {
	defer recoverInto(&err, "compiling")
	e := v.engines
	if missing := e.missing.Load(); missing != nil && e.mode == Auto {
		return *missing
	}
	p, err := e.compiler.compile(ctx, v.source, v.block)
	if err == nil {
		return v.install(p)
	}
	if why := err; errors.Is(why, errUnavailable) && e.missing.CompareAndSwap(nil, &why) {
		e.log.printf("heddle: kernels run in the interpreter, which is slower: %v", why)
	}
	return err
}

// install makes native code the engine of v's next blocks.
func (v *variant) install(p compiledProgram) error {
	k := v.kernel
	k.mu.Lock()
	loaded := k.module.Loaded()
	if loaded {
		v.compiled = p
		v.current.Store(&executable{program: p.Program})
	}
	k.mu.Unlock()
	if !loaded {
		p.close()
		return ErrUnloaded
	}
	v.report("native")
	return nil
}

// report logs a kernel's engine, unless it has said just that before.
func (v *variant) report(engine string) {
	if !v.engines.verbose {
		return
	}
	k := v.kernel
	engine = strings.Join(strings.Fields(engine), " ")
	k.mu.Lock()
	defer k.mu.Unlock()
	if !slices.Contains(k.reported, engine) {
		k.reported = append(k.reported, engine)
		v.engines.log.printf("kernel %s: %s", simt.Demangle(k.Name), engine)
	}
}

// close frees k's native code, once its module is unloaded and idle.
func (k *Kernel) close() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, v := range k.variants {
		if v.compiled.close != nil {
			v.compiled.close()
		}
	}
	k.variants = nil
}
