package timing

import "github.com/heddle-gpu/heddle/internal/timing/stats"

// NoResults returns a Recorder that keeps nothing.
func NoResults() Recorder { return unkept{} }

type unkept struct{}

func (unkept) Kernel(*stats.Kernel)     {}
func (unkept) Transfer(*stats.Transfer) {}
func (unkept) Partial(string)           {}
func (unkept) Unrepeatable(string)      {}
func (unkept) Progress(Progress)        {}
