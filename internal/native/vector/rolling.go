package vector

import "sync"

// nvcc unrolls a loop that strides along an array by doing its odd passes first. The lanes past the array's end have one
// pass fewer, and are from then on at another place than the rest. Rolled up again, the loop keeps its lanes together.

// loopsToRoll returns the first blocks of such loops.
func loopsToRoll(a *analysis) (firsts []int) {
	guesses := sync.OnceValue(func() *analysis { return guess(a.f) })
	for i := 0; i < len(a.f.Blocks) && len(firsts) < maxRolled; i++ {
		if !a.diverges[i] {
			continue
		}
		u := a.f.FindUnrolled(a.f.Blocks[i])
		if u != nil && !guesses().of(u.Counter).varying() && !contains(u.Blocks(), isSensitiveToOrder) {
			firsts, i = append(firsts, a.f.Blocks[i].Source), i+len(u.Blocks())
		}
	}
	return firsts
}

// maxRolled bounds the time to compile a kernel, since each has a copy.
const maxRolled = 32
