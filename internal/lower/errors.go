package lower

import (
	"fmt"

	"github.com/heddle-gpu/heddle/internal/ir"
)

// Error is why a module does not link, or a kernel cannot run. Faults of syntax are a *ptx.Error instead.
type Error struct {
	Function string // empty outside one
	Opcode   string // with its modifiers; empty outside an instruction
	Line     int    // in the PTX
	Message  string
	// Unsupported says that the PTX may be valid, but Heddle does not implement it.
	Unsupported bool
}

func (e *Error) Error() string {
	if e.Opcode == "" {
		return fmt.Sprintf("PTX line %d: %s", e.Line, e.Message)
	}
	return fmt.Sprintf("PTX line %d: %s: %s", e.Line, e.Opcode, e.Message)
}

// fail abandons the function, because its current instruction is malformed.
func (c *context) fail(format string, args ...any) {
	panic(c.errorf(format, args...))
}

// unsupported abandons the function, with the message "<what> is not supported".
func (c *context) unsupported(format string, args ...any) {
	err := c.errorf(format+" is not supported", args...)
	err.Unsupported = true
	panic(err)
}

func (c *context) errorf(format string, args ...any) *Error {
	return &Error{
		Function: c.Func.Name, Opcode: c.in.Opcode, Line: int(c.in.Line),
		Message: fmt.Sprintf(format, args...),
	}
}

// catch, when deferred, turns fail and unsupported into an error. So it does any other panic, which must not reach
// the host program.
func (c *context) catch(err *error) {
	switch cause := recover().(type) {
	case nil:
	case *Error:
		*err = cause
	case *ir.LimitError:
		panic(cause) // it is the whole kernel's
	default:
		*err = c.errorf("internal error: %v", cause)
	}
}

// catchLimit, when deferred, turns a kernel's passing of a limit into an error.
func catchLimit(kernel *function, err *error) {
	switch cause := recover().(type) {
	case nil:
	case *ir.LimitError:
		*err = &Error{Function: kernel.Name, Line: int(kernel.Line), Message: cause.Error()}
	default:
		panic(cause)
	}
}
