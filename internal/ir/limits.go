package ir

import "fmt"

// The limits on a kernel, with the functions that it calls. A short text can stand for a huge kernel, and the passes
// recurse as deep as a kernel has blocks or nested calls: Go ends the process when a stack reaches 1 GB.
const (
	MaxOperations = 1 << 22
	MaxBlocks     = 1 << 20
	MaxCallDepth  = 1 << 14 // not counting recursion
	MaxLoopWork   = 1 << 24 // blocks, each counted once for every loop around it
)

// operandsPerOperation is how many operands count as one more operation. A call may have thousands.
const operandsPerOperation = 16

// LimitError is what a Builder with a Budget, Flatten and Normalize panic with when a kernel passes a limit.
type LimitError struct {
	Limit int
	Of    string
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("the kernel passes the limit of %d %s", e.Limit, e.Of)
}

// Budget counts what has been built of one kernel. A nil one allows anything.
type Budget struct{ operations, blocks int }

func (b *Budget) spend(operations, blocks int) {
	if b != nil {
		count(&b.operations, operations, MaxOperations, "operations")
		count(&b.blocks, blocks, MaxBlocks, "basic blocks")
	}
}

func count(total *int, more, limit int, of string) {
	if *total += more; *total > limit {
		panic(&LimitError{limit, of})
	}
}
