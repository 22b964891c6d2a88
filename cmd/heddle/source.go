package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/heddle-gpu/heddle/internal/api/settings"
	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/recording"
	"github.com/heddle-gpu/heddle/internal/simt"
	"github.com/heddle-gpu/heddle/internal/wire"
)

// source is where the work of run, check or sim comes from, and where else it goes.
type source struct {
	record, replay, connect string
	anyGPU, exact           bool

	choosesDevice bool // by flags, which a server in the environment would not honour

	args      []string // what to start
	recording *recording.Recording
	trace     *trace // nil unless the file to replay is Balar's
}

func (s *source) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&s.record, "record", "", "store what the program and its children do with the GPU in a `file`")
	flags.StringVar(&s.replay, "replay", "", "take the recording in a `file` in place of a program; its GPU is then the default.\nA cuda_calls.trace of Balar's has its executable after --")
	flags.BoolVar(&s.anyGPU, "any-gpu", false, "replay even on a GPU that would have answered the program otherwise")
	flags.BoolVar(&s.exact, "exact", false, fmt.Sprintf("exit with %d unless the replay is just what the program would have done", exitInexact))
}

// open checks the flags, and finds the program or reads the recording. It changes nothing.
func (s *source) open(cmd *cobra.Command, args []string, missing string) error {
	flags := cmd.Flags()
	for _, name := range []string{"record", "replay", "connect"} {
		if f := flags.Lookup(name); f != nil && f.Changed && f.Value.String() == "" {
			return fmt.Errorf("--%s needs a name", name)
		}
	}
	for flag, others := range map[string][]string{
		"replay":  {"record", "devices"},
		"connect": {"record", "replay", "gpu", "devices", "engine"},
	} {
		for _, other := range others {
			if flags.Changed(flag) && flags.Changed(other) {
				return fmt.Errorf("--%s does not go with --%s", other, flag)
			}
		}
	}
	s.choosesDevice = slices.ContainsFunc([]string{"gpu", "devices", "engine"}, flags.Changed)
	switch {
	case s.replay != "":
		return s.openRecording(cmd, args)
	case s.anyGPU || s.exact:
		return errors.New("--any-gpu and --exact are for --replay")
	case len(args) == 0:
		return errors.New(missing)
	}
	s.args = args
	_, err := findProgram(args[0])
	return err
}

func (s *source) openRecording(cmd *cobra.Command, args []string) (err error) {
	if s.recording, err = recording.Open(s.replay); errors.Is(err, recording.ErrNotRecording) {
		return s.openTrace(cmd, args, err)
	} else if err != nil {
		return err
	}
	if len(args) > 0 {
		return errors.New("--replay takes the place of a program")
	}
	return s.play(s.replay)
}

// play makes the replay of a file the program to start.
func (s *source) play(path string) error {
	self, err := os.Executable()
	s.args = []string{self, playCommandName, fmt.Sprint("--exact=", s.exact), "--", path}
	return err
}

// command returns the words by which results name the work.
func (s *source) command() []string {
	if s.recording != nil {
		return []string{"--replay", s.replay}
	}
	return s.args
}

// recordedGPU returns the GPU of a recording's first process, or nil.
func (s *source) recordedGPU() *gpu.Model {
	if s.recording == nil || len(s.recording.Processes) == 0 {
		return nil
	}
	return s.recording.Processes[0].GPU
}

// admit refuses a GPU on which the recorded program might have done something else.
func (s *source) admit(model *gpu.Model) error {
	const mostShown = 8
	if s.recording == nil {
		return nil
	} else if s.trace != nil {
		return s.convertTrace(model)
	}
	lines, err := s.recording.Differences(model)
	if err != nil || len(lines) == 0 {
		return err
	}
	if more := len(lines) - mostShown; more > 1 {
		lines = append(lines[:mostShown], fmt.Sprintf("and %d more", more))
	}
	text := fmt.Sprintf("this GPU would have answered the program of %s otherwise:\n  %s", s.replay, printable(lines))
	if !s.anyGPU || s.exact {
		return fmt.Errorf("%s\nRecord the program on this GPU, or go on with --any-gpu", text)
	}
	fmt.Fprintln(os.Stderr, "heddle:", text)
	return nil
}

// printable joins lines that quote a recording, and leaves out what would control a terminal.
func printable(lines []string) string {
	for i, line := range lines {
		lines[i] = simt.Printable(line)
	}
	return strings.Join(lines, "\n  ")
}

// variables is the function of that name, for this source. It also admits the GPU that they name.
func (s *source) variables(cmd *cobra.Command) (set map[string]string, err error) {
	if s.recording == nil {
		return variables(cmd)
	}
	if set, err = deviceVariables(cmd); err != nil {
		return nil, err
	}
	name, given := set[settings.GPUVariable]
	if !given {
		name = os.Getenv(settings.GPUVariable)
	}
	if name == "" && s.trace == nil {
		return set, nil
	}
	model, err := gpu.Load(name)
	if err != nil {
		return nil, err
	}
	return set, s.admit(model)
}

// run is the function of that name, for this source.
func (s *source) run(set map[string]string, timeout limit, after epilogue) (err error) {
	if s.connect != "" {
		set[settings.RecordVariable], set[settings.SimVariable], set[settings.CheckVariable] = "", "", ""
		if set[settings.ConnectVariable], err = findServer(s.connect); err != nil {
			return err
		}
	} else if (s.record != "" || after != nil || s.choosesDevice) && os.Getenv(settings.ConnectVariable) != "" {
		set[settings.ConnectVariable] = ""
	}
	if s.record == "" {
		return run(s.args, set, time.Duration(timeout), after)
	}
	collector, err := recording.Collect(s.record)
	if err != nil {
		return fmt.Errorf("--record: %w", err)
	}
	defer collector.Discard()
	set[settings.RecordVariable] = collector.Socket()
	return run(s.args, set, time.Duration(timeout), func(interrupted string) error {
		processes, recordErr := collector.Finish()
		if recordErr == nil && processes == 0 && collector.Earlier {
			fmt.Fprintf(os.Stderr, "heddle: no process used the GPU, so %s is still the earlier recording\n", s.record)
		} else if recordErr == nil && processes == 0 {
			fmt.Fprintf(os.Stderr, "heddle: no process used the GPU, so %s records nothing\n", s.record)
		}
		var err error
		if after != nil {
			err = after(interrupted)
		}
		return cmp.Or(recordErr, err)
	})
}

// findServer returns the whole path of a socket, once a server listens there. One that has just been started may not yet.
func findServer(path string) (string, error) {
	const patience = 2 * time.Second
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		socket, err := wire.Dial(path)
		if err == nil {
			_ = socket.Close() // nothing was sent
			return filepath.Abs(path)
		}
		if absent := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED); !absent {
			return "", err
		} else if time.Since(start) > patience {
			return "", fmt.Errorf("%w; start a server with: heddle serve %s", err, path)
		}
	}
}
