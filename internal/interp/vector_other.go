//go:build !amd64

package interp

import "github.com/heddle-gpu/heddle/internal/ir"

func hasVectors() bool { return false }

func (p *Program) vectorRoutine(*op, ir.Op) uintptr { return 0 }

func (s *Slot) runVectors(*warp, int32) {}

func vectorAccumulator(ir.Term, ir.Type) accumulator { return nil }
