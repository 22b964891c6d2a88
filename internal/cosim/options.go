package cosim

import (
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/recording"
	"github.com/heddle-gpu/heddle/internal/timing"
	"github.com/heddle-gpu/heddle/internal/timing/gpgpusim"
)

// Where requests leave the GPU.
const (
	attachNone = "none"
	attachSM   = "sm"
	attachL2   = "l2"
)

// The work that Submit takes.
const (
	workMessages = "messages"
	workPackets  = "packets"
)

// options are those of docs/embedding.md.
type options struct {
	gpu  string
	sets []string

	work, replay, executable, listen string
	anyGPU, exact                    bool

	attach                        string
	memoryBase, memorySize        uint64
	requestSize                   uint64
	hostRequestSize, hostRequests uint64

	out   string
	force bool
}

func parseOptions(list []string) (options, error) {
	o := options{attach: attachNone, requestSize: gpu.SectorSize, hostRequestSize: 64, hostRequests: 16}
	setters := map[string]func(string) error{
		"gpu": text(&o.gpu), "set": func(v string) error { o.sets = append(o.sets, v); return nil },
		"work": oneOf(&o.work, workMessages, workPackets), "replay": text(&o.replay), "executable": text(&o.executable),
		"listen": text(&o.listen), "any_gpu": truth(&o.anyGPU), "exact": truth(&o.exact),
		"attach": oneOf(&o.attach, attachNone, attachSM, attachL2), "memory_base": size(&o.memoryBase), "memory_size": size(&o.memorySize),
		"request_size":      powerOfTwo(&o.requestSize, gpu.SectorSize),
		"host_request_size": powerOfTwo(&o.hostRequestSize, 1), "host_requests": size(&o.hostRequests),
		"out": text(&o.out), "force": truth(&o.force),
	}
	for _, option := range list {
		key, value, _ := strings.Cut(option, "=")
		set := setters[key]
		if set == nil {
			return o, fmt.Errorf("there is no option %q; there are %s", key, strings.Join(slices.Sorted(maps.Keys(setters)), ", "))
		}
		if err := set(value); err != nil {
			return o, fmt.Errorf("%s: %w", option, err)
		}
	}
	return o, o.check()
}

func (o *options) check() error {
	switch sources := slices.DeleteFunc([]string{o.work, o.replay, o.listen}, func(s string) bool { return s == "" }); {
	case len(sources) != 1:
		return fmt.Errorf("a GPU takes one source of work, and has %d: a file to replay, a socket to listen on, messages or packets", len(sources))
	case o.executable != "" && o.replay == "" && o.work != workPackets:
		return errors.New("an executable is only for a trace, or for packets")
	case o.exact && o.replay == "":
		return errors.New("exact is only for a replay")
	case o.memoryBase%gpu.LineSize != 0:
		return fmt.Errorf("memory_base must be a multiple of %d", gpu.LineSize)
	case o.memorySize != 0 && o.memorySize < frameSize:
		return fmt.Errorf("memory_size must be at least %v", gpu.Size(frameSize))
	case o.hostRequests == 0:
		return errors.New("host_requests must be at least 1")
	}
	return nil
}

// model returns the GPU, and the options of an imported file that it does not honour.
func (o *options) model(recorded *recording.Recording) (m *gpu.Model, ignored []string, err error) {
	if o.gpu == "" && recorded != nil && len(recorded.Processes) > 0 {
		m = recorded.Processes[0].GPU
	} else if gpgpusim.IsConfig(o.gpu) {
		imported, err := gpgpusim.Import(o.gpu)
		if err != nil {
			return nil, nil, err
		}
		m, ignored = imported.Model, imported.Ignored
	} else if m, err = gpu.Load(o.gpu); err != nil {
		return nil, nil, err
	}
	sets := o.sets
	if o.attach == attachSM { // unless the user asks for the L1 back
		sets = slices.Insert(sets, 0, "l1.bypass=true")
	}
	if m, err = m.With(sets...); err != nil {
		return nil, nil, err
	}
	return m, ignored, timing.Check(m)
}

func text(into *string) func(string) error {
	return func(v string) error {
		*into = v
		return nil
	}
}

func oneOf(into *string, choices ...string) func(string) error {
	return func(v string) error {
		if *into = strings.ToLower(v); !slices.Contains(choices, *into) {
			return fmt.Errorf("it must be one of %s", strings.Join(choices, ", "))
		}
		return nil
	}
}

func truth(into *bool) func(string) error {
	return func(v string) (err error) {
		if *into, err = strconv.ParseBool(v); err != nil {
			return errors.New("it must be true or false")
		}
		return nil
	}
}

// size takes a number, in decimal or after 0x, or a size with its unit.
func size(into *uint64) func(string) error {
	return func(v string) (err error) {
		if *into, err = strconv.ParseUint(v, 0, 63); err == nil {
			return nil
		}
		var s gpu.Size
		err = s.UnmarshalText([]byte(v))
		*into = uint64(s)
		return err
	}
}

func powerOfTwo(into *uint64, least uint64) func(string) error {
	return func(v string) error {
		if size(into)(v) != nil || bits.OnesCount64(*into) != 1 || *into < least || *into > gpu.LineSize {
			return fmt.Errorf("it must be a power of two from %d to %d", least, gpu.LineSize)
		}
		return nil
	}
}
