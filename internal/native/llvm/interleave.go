package llvm

// deinterleave splits the elements that some lanes have loaded, lane after lane, into a vector for each element.
func (w *function) deinterleave(loaded operand, lanes, elements int) []operand {
	parts := make([]operand, elements)
	if bits := loaded.kind.bits(); fillsWord(bits, elements) && loaded.kind.lanes == lanes*elements {
		words := w.reinterpret(loaded, i32)
		for i := range parts {
			parts[i] = w.resize(w.with("lshr", words, uint64(uint(i)*bits)), loaded.kind.element)
		}
		return parts
	}
	if !isTransposable(loaded.kind.element, lanes, elements) {
		for i := range parts {
			parts[i] = w.permute(loaded, lanes, func(lane int) int { return lane*elements + i })
		}
		return parts
	}
	for row := range parts {
		parts[row] = w.permute(loaded, lanes, func(i int) int { return i/4*16 + row*4 + i%4 })
	}
	return w.transpose(parts)
}

// interleave is the reverse.
func (w *function) interleave(parts []operand) operand {
	lanes, elements := parts[0].kind.lanes, len(parts)
	if bits := parts[0].kind.bits(); fillsWord(bits, elements) {
		words := w.resize(parts[0], i32)
		for i, part := range parts[1:] {
			words = w.binary("or", words, w.with("shl", w.resize(part, i32), uint64(uint(i+1)*bits)))
		}
		return w.reinterpret(words, parts[0].kind.element)
	}
	if !isTransposable(parts[0].kind.element, lanes, elements) {
		return w.permute(w.concatenate(parts), lanes*elements, func(i int) int { return i%elements*lanes + i/elements })
	}
	return w.permute(w.concatenate(w.transpose(parts)), lanes*elements, func(i int) int { return i/4%4*lanes + i/16*4 + i%4 })
}

func fillsWord(bits uint, elements int) bool { return elements > 1 && bits*uint(elements) == 32 }

func isTransposable(element string, lanes, elements int) bool {
	return element == i32 && lanes%4 == 0 && elements == 4
}

// transpose flips each 4×4 square of four vectors, by the unpacking steps that LLVM does not find for itself.
func (w *function) transpose(rows []operand) []operand {
	n := rows[0].kind.lanes
	unpack := func(a, b operand, pattern [4]int) operand {
		return w.shuffle(a, b, n, func(i int) int { return i&^3 + pattern[i%4]%4 + pattern[i%4]/4*n })
	}
	low, high := [4]int{0, 4, 1, 5}, [4]int{2, 6, 3, 7}
	var columns []operand
	for _, half := range [][4]int{low, high} {
		a, b := unpack(rows[0], rows[1], half), unpack(rows[2], rows[3], half)
		columns = append(columns, unpack(a, b, [4]int{0, 1, 4, 5}), unpack(a, b, [4]int{2, 3, 6, 7}))
	}
	return columns
}
