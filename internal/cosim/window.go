package cosim

import (
	"github.com/heddle-gpu/heddle/internal/balar"
	"github.com/heddle-gpu/heddle/internal/balar/packets"
	"github.com/heddle-gpu/heddle/internal/device"
)

// window is work from a simulated CPU, as Balar's packets.
type window struct {
	*GPU
	executable *balar.Executable
	cpu        hostMemory
	system     *device.System
	calls      *packets.Window
}

func (g *GPU) newWindow(o *options) (_ source, err error) {
	w := &window{GPU: g, cpu: hostMemory{requests: &g.requests, requestSize: o.hostRequestSize, room: o.hostRequests}}
	if o.executable != "" {
		w.executable, err = balar.ReadExecutable(o.executable, g.model.Arch())
	}
	return w, err
}

func (w *window) start() error {
	opts, err := w.deviceOptions()
	if err != nil {
		return err
	}
	opts.Stdout, opts.Log = w.host.Stdout, w.host.Log
	if w.system, err = device.Open(opts); err != nil {
		return err
	}
	w.calls, err = packets.New(w.system, packets.Options{Memory: &w.cpu, Executable: w.executable, Log: w.host.Log, Answer: w.responses.push})
	return err
}

func (w *window) submit(data []byte) error { return w.calls.Access(data) }

func (w *window) step() (State, error) {
	w.calls.Step()
	return 0, nil
}

func (w *window) tick() {
	w.cpu.tick()
	w.system.Tick(1)
}

func (w *window) close() error {
	if w.system == nil {
		return nil
	}
	return w.system.Close()
}
