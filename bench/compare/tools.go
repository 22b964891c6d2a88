package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

// load is a program to run under a tool.
type load struct {
	name    string
	program []string
}

func (b *bench) under(l load, name string, words ...string) contender {
	return command(name, slices.Concat([]string{b.heddle}, words, []string{"--"}, l.program)...)
}

func (b *bench) tools() ([]way, error) {
	folder, err := os.MkdirTemp("", "heddle-bench")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	if err := build(yardstick.cuda(), calls.cuda()); err != nil {
		return nil, err
	}
	small := load{"small yardstick", []string{yardstick.cuda(), "small"}}
	watched, watchErr := b.checkAndSimulate(folder, small, load{"one large reduce", []string{yardstick.cuda(), "once", "reduce"}})
	carried, carryErr := b.recordAndConnect(folder, small,
		load{"large saxpy and scan", []string{yardstick.cuda(), "large", "saxpy", "scan"}},
		load{"30,000 launches and waits", []string{calls.cuda(), "large", "launch_and_wait"}})
	return append(watched, carried...), errors.Join(watchErr, carryErr)
}

// checkAndSimulate has one round, since these runs are long.
func (b *bench) checkAndSimulate(folder string, loads ...load) (all []way, failures error) {
	for _, l := range loads {
		ways, err := beside(1, b.onHeddle("the interpreter", "interp", l.program...), b.under(l, "check, "+l.name, "check"),
			b.under(l, "sim, "+l.name, "sim", "--gpu", "v100", "--force", "--out", filepath.Join(folder, "results")))
		all, failures = append(all, ways...), errors.Join(failures, err)
	}
	return all, failures
}

func (b *bench) recordAndConnect(folder string, loads ...load) (all []way, failures error) {
	socket, recording := filepath.Join(folder, "socket"), filepath.Join(folder, "recording")
	stop, err := b.serve(socket)
	if err != nil {
		return nil, err
	}
	defer stop()
	for _, l := range loads {
		_, warmErr := b.onHeddle("", "native", l.program...).run() // fills the cache
		ways, err := beside(b.rounds, b.onHeddle("heddle run", "auto", l.program...),
			b.under(l, "Record, "+l.name, "run", "--record", recording),
			command("Replay, "+l.name, b.heddle, "run", "--replay", recording),
			b.under(l, "Connect, "+l.name, "run", "--connect", socket))
		all, failures = append(all, ways...), errors.Join(failures, warmErr, err)
	}
	return all, failures
}

// serve starts a server, and returns once it listens.
func (b *bench) serve(socket string) (stop func(), err error) {
	ctx, cancel := context.WithCancel(context.Background())
	server := exec.CommandContext(ctx, b.heddle, "serve", socket)
	server.Stderr = os.Stderr
	stop = func() {
		cancel()
		_ = server.Wait() // it was killed
	}
	err = server.Start()
	for limit := time.Now().Add(time.Minute); err == nil && time.Now().Before(limit); time.Sleep(10 * time.Millisecond) {
		if _, err := os.Stat(socket); err == nil {
			return stop, nil
		}
	}
	stop()
	return nil, errors.Join(fmt.Errorf("no server listens on %s", socket), err)
}
