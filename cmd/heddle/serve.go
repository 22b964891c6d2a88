package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/heddle-gpu/heddle/internal/api/settings"
	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/timing/results"
	"github.com/heddle-gpu/heddle/internal/wire"
)

type server struct {
	simulation
	timed, once bool
}

func serveCommand() *cobra.Command {
	var s server
	cmd := &cobra.Command{
		Use:   "serve [flags] SOCKET",
		Short: "Offer a GPU to other processes, on a Unix socket",
		Long: `Offer a GPU on a Unix socket that only you can open, until Ctrl-C.

Each client gets devices and memory of its own, which are freed when it leaves.
Programs connect with heddle run --connect, and others by the protocol in
heddle.proto. With --timed or --out, time is simulated as by heddle sim, and the
results of all clients are written when the server stops.`,
		Example: `  heddle serve gpu.sock &
  heddle run --connect gpu.sock -- ./app
  heddle serve --gpu v100 --out results --once timed.sock`,
		RunE: s.run,
	}
	addDeviceFlags(cmd)
	s.addFlags(cmd)
	flags := cmd.Flags()
	flags.Lookup("verbose").Usage = "say when clients come and go, and tell each which engine ran its kernels"
	flags.BoolVar(&s.timed, "timed", false, "simulate time, so that events give the GPU's; --out does too")
	flags.BoolVar(&s.once, "once", false, "stop when the first client has left")
	return cmd
}

func (s *server) run(cmd *cobra.Command, args []string) error {
	if len(args) != 1 || args[0] == "" {
		return errors.New("name one socket, as in: heddle serve gpu.sock")
	}
	for _, name := range []string{"force", "kernels", "max-cycles", "max-instructions", "ptxas"} {
		if cmd.Flags().Changed(name) && !s.timed && s.out == "" {
			return fmt.Errorf("--%s needs --timed or --out", name)
		}
	}
	report := results.Run{Version: version(), Command: []string{"serve", args[0]}}
	model, err := s.model(cmd, &report)
	if err != nil {
		return err
	}
	set, err := deviceVariables(cmd)
	if err != nil {
		return err
	}
	given, err := settings.Read(lookupIn(set))
	if err != nil {
		return err
	}
	given.GPU, given.Sim, given.Check = "", "", ""
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	listener, err := wire.Listen(args[0])
	if err != nil {
		return err
	}
	defer listener.Close()
	context.AfterFunc(ctx, func() {
		stop() // a second Ctrl-C ends it at once
		listener.Stop()
	})
	if !s.timed && s.out == "" {
		return s.serve(listener, args[0], given, model)
	}
	return s.simulate(model, func(folder *results.Folder) error {
		given.Sim = folder.Path
		if err := s.serve(listener, args[0], given, model); err != nil || s.out == "" {
			return errors.Join(err, folder.Discard())
		}
		return finishResults(folder, report)
	})
}

// simulate calls a function with a folder for results, which is temporary if none was named.
func (s *server) simulate(model *gpu.Model, use func(*results.Folder) error) error {
	out := s.out
	if out == "" {
		temporary, err := os.MkdirTemp("", "heddle-serve")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(temporary) }() // it is only temporary
		out = filepath.Join(temporary, "results")
	}
	folder, err := results.Create(out, model, s.Job, s.force)
	if err != nil {
		return err
	}
	return use(folder)
}

func (s *server) serve(listener *wire.Listener, path string, given settings.Settings, model *gpu.Model) error {
	var attaching sync.Mutex // so that clients are numbered as they come
	// A thread that waits for a client keeps one of Go's processors for a while, which must not be a worker's.
	cores := runtime.GOMAXPROCS(0)
	runtime.GOMAXPROCS(2*cores + 2)
	fmt.Fprintf(os.Stderr, "heddle: serving %s on %s\n", model.Name, path)
	return listener.Serve(func(pid int) (device.Options, error) {
		attaching.Lock()
		defer attaching.Unlock()
		if given.Verbose {
			fmt.Fprintf(os.Stderr, "heddle: process %d has come\n", pid)
		}
		opts, err := given.Options(model, nil)
		opts.Workers = cores
		return opts, err
	}, func(pid int, why error) {
		if why != nil {
			fmt.Fprintf(os.Stderr, "heddle: dropped process %d: %v\n", pid, why)
		} else if given.Verbose {
			fmt.Fprintf(os.Stderr, "heddle: process %d has left\n", pid)
		}
		if s.once {
			listener.Stop()
		}
	})
}
