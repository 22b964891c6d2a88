// Package growth tests that ten times the PTX takes about ten times the work to load, whatever there is more of,
// and that input past a limit is refused within a cap on memory.
//
// The usual tests count allocated bytes, which are the same on every run. With the tag long, the inputs are larger and
// processor time is compared too.
package growth
