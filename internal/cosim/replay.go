package cosim

import (
	"errors"
	"fmt"
	"os"

	"github.com/heddle-gpu/heddle/internal/balar"
	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/recording"
)

// replay is work from a recording or a trace, one process after another.
type replay struct {
	*GPU
	name      string
	exact     bool
	recording *recording.Recording
	converted *os.File // of a trace
	played    int
	player    *recording.Player // nil between processes
}

// openRecording returns nil unless the work is a recording.
func (o *options) openRecording() (*recording.Recording, error) {
	if o.replay == "" || o.executable != "" {
		return nil, nil
	}
	r, err := recording.Open(o.replay)
	if errors.Is(err, recording.ErrNotRecording) {
		err = fmt.Errorf("%w; a Balar trace needs the option executable", err)
	}
	return r, err
}

func (g *GPU) openReplay(o *options, recorded *recording.Recording) (_ source, err error) {
	r := &replay{GPU: g, name: o.replay, exact: o.exact, recording: recorded}
	if recorded == nil {
		if r.converted, err = balar.Convert(o.replay, o.executable, device.Options{GPU: g.model}); err != nil {
			return nil, err
		}
		if r.recording, err = recording.Open(r.converted.Name()); err != nil {
			return nil, errors.Join(err, r.close())
		}
		return r, nil
	}
	lines, err := recorded.Differences(g.model)
	if err != nil || len(lines) == 0 {
		return r, err
	}
	text := fmt.Sprintf("this GPU would have answered the program of %s otherwise: %q", o.replay, lines)
	if !o.anyGPU || o.exact {
		return nil, fmt.Errorf("%s; record the program on this GPU, or go on with any_gpu", text)
	}
	g.logf("%s", text)
	return r, nil
}

func (r *replay) start() error { return nil }

func (r *replay) step() (State, error) {
	for r.played < len(r.recording.Processes) {
		if r.player == nil {
			opts, err := r.deviceOptions()
			if err != nil {
				return 0, err
			}
			if r.player, err = r.recording.Play(r.played, opts, r.host.Stdout, r.host.Log); err != nil {
				return 0, err
			}
		}
		if done, err := r.player.Step(); !done || err != nil {
			return 0, err
		}
		if err := r.endProcess(); err != nil {
			return 0, err
		}
	}
	if r.totals["differing_outputs"] == 0 {
		r.logf("replayed %s, with the outputs that were recorded", r.name)
	}
	return Done, nil
}

func (r *replay) endProcess() error {
	outcome, err := r.player.Outcome(), r.player.Close()
	r.player = nil
	r.played++
	if r.add("differing_outputs", int64(outcome.Differing)); outcome.Differing > 0 {
		r.logf("outputs differ from those of %s, which a race or the order of atomics may cause: %q", r.name, outcome.Differences)
	}
	if outcome.Inexact != nil {
		r.logf("the program of %s might itself take other cycles: %q", r.name, outcome.Inexact)
	}
	if r.exact && (outcome.Differing > 0 || outcome.Inexact != nil) {
		err = errors.Join(fmt.Errorf("the replay of %s is not exact", r.name), err)
	}
	return errors.Join(outcome.Fault, err)
}

func (r *replay) tick() { r.player.Session().Tick(1) }

func (r *replay) close() (err error) {
	if r.player != nil {
		err = r.player.Close()
	}
	if r.converted != nil {
		err = errors.Join(err, r.converted.Close())
	}
	return err
}
