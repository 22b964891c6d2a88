package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/heddle-gpu/heddle/internal/balar"
	"github.com/heddle-gpu/heddle/internal/check"
	"github.com/heddle-gpu/heddle/internal/check/finding"
	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/gpu"
	"github.com/heddle-gpu/heddle/internal/recording"
)

// trace is a cuda_calls.trace of Balar's. It becomes a recording once its GPU is known.
type trace struct {
	executable string
	checked    bool
	converted  *os.File // open for as long as the command runs
}

// openTrace is for a file that is no recording.
func (s *source) openTrace(cmd *cobra.Command, args []string, why error) error {
	if len(args) != 1 {
		return fmt.Errorf("%w; a Balar trace is followed by its executable alone, as in: --replay cuda_calls.trace -- ./app", why)
	}
	s.recording, s.trace = &recording.Recording{}, &trace{executable: args[0], checked: cmd.Name() == "check"}
	return nil
}

func (s *source) convertTrace(model *gpu.Model) (err error) {
	opts := device.Options{GPU: model}
	if s.trace.checked { // allocations then have gaps, in which the checker catches overruns
		opts.Check = &check.Options{Publish: func([]*finding.Finding) error { return nil }}
	}
	if s.trace.converted, err = balar.Convert(s.replay, s.trace.executable, opts); err != nil {
		return err
	}
	return s.play(s.trace.converted.Name())
}
