package ir

import "slices"

// addYields marks the loops that may be waiting for another thread.
func addYields(f *Func) {
	if !f.contains(func(in *Instr) bool { return observes(in) || synchronizes(in) }) {
		return
	}
	for i, loop := range Loops(f) {
		if loop == nil || loop.Latch != i {
			continue
		}
		latch := f.Blocks[i]
		last := len(latch.Instrs) - 1
		if (last == 0 || latch.Instrs[last-1].Op != Yield) && mayPoll(f, loop) {
			latch.Instrs = slices.Insert(slices.Clip(latch.Instrs), last, Instr{Op: Yield, Origin: NoOrigin})
		}
	}
}

// observes reports whether in is meant to see what other threads do meanwhile.
func observes(in *Instr) bool {
	return in.Op == Atomic || in.Op == Service || in.Op == Load && in.Mem.Order != Weak
}

// synchronizes reports whether in lets weak loads see what other threads have done.
func synchronizes(in *Instr) bool { return in.Op == Atomic || in.Op == Fence }

// exitSlice collects the operations of a loop that have a say in when it ends, through registers, memory or control.
// It ignores the order of operations. Blocks are numbered from the loop's header.
type exitSlice struct {
	f            *Func
	blocks       []*Block
	synchronized bool
	deciders     graph             // by block: the blocks whose branches decide whether it runs, until followed
	writers      map[Value][]site  // until followed
	stores       [Param + 1][]site // by space, until followed
	exits        []site
	pending      []site
}

type site struct {
	block int
	in    *Instr
}

func mayPoll(f *Func, loop *Loop) bool {
	s := exitSlice{f: f, blocks: f.Blocks[loop.Header : loop.Latch+1], writers: map[Value][]site{}}
	has := func(match func(*Instr) bool) bool {
		return slices.ContainsFunc(s.blocks, func(b *Block) bool { return b.contains(match) })
	}
	if s.synchronized = has(synchronizes); !s.synchronized && !has(observes) {
		return false
	}
	s.index(loop)
	if len(s.exits) == 0 {
		return true // it never ends, and may be serving the other threads
	}
	if s.seesOthers(slices.DeleteFunc(slices.Clone(s.exits), func(exit site) bool { return s.countsToLimit(exit, loop) })) {
		return true
	}
	// A compiler loads a limit again after each atomic, as in a loop over a node's edges. That is no waiting.
	s.synchronized = false
	return s.seesOthers(s.exits)
}

// countsToLimit reports whether every pass takes a counter nearer to the limit at which an exit is taken.
func (s *exitSlice) countsToLimit(exit site, loop *Loop) bool {
	if exit.in.Op != Branch || len(s.deciders[exit.block]) > 0 {
		return false
	}
	test, staysIfLess := s.onEveryPass(exit.in.Args[0]), loop.Contains(s.blocks[exit.block].Succs[0].Index)
	if test == nil || test.Op < LtU || test.Op > LeS {
		return false
	}
	left, right := s.stepOf(test.Args[0]), s.stepOf(test.Args[1])
	return left != right && left > right == staysIfLess &&
		(left != 0 || s.isFixedOrLoaded(test.Args[0])) && (right != 0 || s.isFixedOrLoaded(test.Args[1]))
}

// isFixedOrLoaded reports whether a limit is made in a few steps from what the loop loads or leaves alone. Any other
// may keep ahead of its counter for as long as the loop waits.
func (s *exitSlice) isFixedOrLoaded(limit Value) bool {
	const mostSteps = 4
	work := []Value{limit}
	for step := 0; step <= mostSteps && len(work) > 0; step++ {
		var operands []Value
		for seen := map[Value]bool{}; len(work) > 0; work = work[1:] {
			for i := 0; !seen[work[0]] && i < len(s.writers[work[0]]); i++ {
				if in := s.writers[work[0]][i].in; in.Op == Move {
					work = append(work, in.Args...)
				} else if in.Op != Load {
					operands = append(operands, in.Args...)
				}
			}
			seen[work[0]] = true
		}
		work = operands
	}
	return len(work) == 0
}

// onEveryPass returns the loop's one operation that writes v, if every pass runs it.
func (s *exitSlice) onEveryPass(v Value) *Instr {
	if writers := s.writers[v]; len(writers) == 1 && len(s.deciders[writers[0].block]) == 0 {
		return writers[0].in
	}
	return nil
}

// stepOf returns the constant that each pass adds to a register, or 0.
func (s *exitSlice) stepOf(counter Value) (step int64) {
	const longestCycle = 4
	for v, n := counter, 0; n < longestCycle; n++ {
		in := s.onEveryPass(v)
		if in == nil || in.Op != Move && (in.Op != Add || !s.f.Values[in.Args[1]].Const) {
			break
		}
		if in.Op == Add {
			step += s.f.TypeOf(v).Signed(s.f.Values[in.Args[1]].Bits)
		}
		if v = in.Args[0]; v == counter {
			return step
		}
	}
	return 0
}

// seesOthers reports whether anything that has a say in some exits may see another thread's write.
func (s *exitSlice) seesOthers(exits []site) bool {
	for s.pending = exits; len(s.pending) > 0; {
		next := s.pending[len(s.pending)-1]
		s.pending = s.pending[:len(s.pending)-1]
		if s.follow(next) {
			return true
		}
	}
	return false
}

// index finds the loop's writers, control dependences and exit branches.
func (s *exitSlice) index(loop *Loop) {
	body := make(graph, len(s.blocks)) // one trip that stays in the loop
	for n, b := range s.blocks {
		for _, to := range b.Succs {
			if !loop.Contains(to.Index) {
				s.exits = append(s.exits, site{n, b.Terminator()})
			} else if to.Index != loop.Header {
				body[n] = append(body[n], to.Index-loop.Header)
			}
		}
		for i := range b.Instrs {
			in := &b.Instrs[i]
			for _, v := range in.Dst {
				s.writers[v] = append(s.writers[v], site{n, in})
			}
			if in.Op == Store {
				s.stores[in.Mem.Space] = append(s.stores[in.Mem.Space], site{n, in})
			}
		}
	}
	postdominator := body.reversed().dominators(len(body) - 1)
	s.deciders = make(graph, len(body))
	for n, succs := range body {
		for _, to := range succs {
			for ; to != postdominator[n]; to = postdominator[to] {
				s.deciders[to] = append(s.deciders[to], n)
			}
		}
	}
}

// follow reports whether an operation may see another thread's write, and otherwise adds what it depends on.
func (s *exitSlice) follow(at site) bool {
	in := at.in
	if observes(in) || in.Op == Load && s.synchronized && sharedBetweenThreads(in.Mem.Space) {
		return true
	}
	for _, n := range s.deciders[at.block] {
		s.pending = append(s.pending, site{n, s.blocks[n].Terminator()})
	}
	s.deciders[at.block] = nil
	for _, v := range in.Args {
		s.pending = append(s.pending, s.writers[v]...)
		delete(s.writers, v)
	}
	if in.Op == Load && in.Mem.Space != Const && in.Mem.Space != Param {
		for space := range s.stores {
			if Space(space) == in.Mem.Space || Space(space) == Generic || in.Mem.Space == Generic {
				s.pending, s.stores[space] = append(s.pending, s.stores[space]...), nil
			}
		}
	}
	return false
}

func sharedBetweenThreads(s Space) bool { return s == Generic || s == Global || s == Shared }
