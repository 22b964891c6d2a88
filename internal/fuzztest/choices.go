// Package fuzztest turns a fuzzer's bytes into edits of well-formed input. Go's fuzzer knows no words and no structure,
// so nearly every change that it makes to a text or a message is refused by the first step that reads it.
package fuzztest

import "slices"

// Choices is a fuzzer's bytes, of which each decision takes a few. Past their end, every decision is the first.
type Choices struct{ bytes []byte }

// New leaves out all but the start of bytes, since the fuzzer lengthens them without bound.
func New(bytes []byte) *Choices { return &Choices{bytes[:min(len(bytes), 200)]} }

// More reports whether any bytes are left.
func (c *Choices) More() bool { return len(c.bytes) > 0 }

// Below returns a number from 0 to n-1.
func (c *Choices) Below(n int) (chosen int) {
	for span := 1; span < n && c.More(); span <<= 8 {
		chosen, c.bytes = chosen+span*int(c.bytes[0]), c.bytes[1:]
	}
	return chosen % n
}

// Pick returns an item of a list that has some.
func Pick[T any](c *Choices, list []T) T { return list[c.Below(len(list))] }

// Number returns one that is small, near an old one, near a power of two, or among those that mean something to the input.
func (c *Choices) Number(old uint64, known ...uint64) uint64 {
	near := func(n uint64) uint64 { return n + Pick(c, []uint64{0, 1, 1<<64 - 1, 4, 1<<64 - 8}) }
	switch c.Below(4) {
	case 0:
		return uint64(c.Below(9))
	case 1:
		return near(old << c.Below(3) >> c.Below(3))
	case 2:
		return near(1 << c.Below(65))
	}
	return near(Pick(c, append(known, old)))
}

// EditList drops, moves, replaces or adds one item. It may change the list's array.
func EditList[T any](c *Choices, list []T, fresh func() T) []T {
	if how := c.Below(4); how > 0 && len(list) > 0 {
		at := c.Below(len(list))
		item := list[at]
		switch list = slices.Delete(list, at, at+1); how {
		case 1:
			return slices.Insert(list, at, fresh())
		case 2:
			return slices.Insert(list, c.Below(len(list)+1), item)
		}
		return list
	}
	return slices.Insert(list, c.Below(len(list)+1), fresh())
}
