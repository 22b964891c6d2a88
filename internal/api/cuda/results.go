package cuda

// This file has what the methods of both APIs' entry points are built from.

// Answer stores a call's result, unless it failed. A null pointer is an invalid value.
func Answer[T any](out *T, value T, err error) error {
	switch {
	case err != nil:
		return err
	case out == nil:
		return InvalidValue
	}
	*out = value
	return nil
}

// Optional stores a result that the caller need not ask for.
func Optional[T any](out *T, value T) {
	if out != nil {
		*out = value
	}
}

// Flag returns a truth as C has it.
func Flag(set bool) int32 {
	if set {
		return 1
	}
	return 0
}

// With runs f with the object of a handle.
func With[T any](p *Process, handle Handle, f func(T) error) error {
	object, err := Lookup[T](p, handle)
	if err != nil {
		return err
	}
	return f(object)
}

// InContext runs f with what Context returns, unless that fails.
func (t *Thread) InContext(f func(*Context) error) error {
	ctx, err := t.Context()
	if err != nil {
		return err
	}
	return f(ctx)
}
