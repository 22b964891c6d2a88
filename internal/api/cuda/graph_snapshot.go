package cuda

import "slices"

// snapshot is a graph as it was instantiated. Each step comes after those that it depends on.
type snapshot struct {
	steps      []*step
	conditions []*condition
	holds      []*resource
}

type step struct {
	Work
	node     *Node
	after    []int
	inner    []*snapshot // of Bodies
	disabled bool
}

// freeze orders the nodes by a search from those that nothing depends on, along edges in the order of their making.
// Two graphs that an update would pair therefore get the same order.
func (g *Graph) freeze() (*snapshot, error) {
	const visiting = -1
	s := &snapshot{conditions: slices.Clone(g.conditions)}
	for r := range g.holds {
		s.holds = append(s.holds, r)
	}
	index := make(map[*Node]int, len(g.nodes))
	var path []*step // recursion would be as deep as the graph is long
	enter := func(n *Node) { index[n], path = visiting, append(path, &step{Work: n.work, node: n}) }
	exits := slices.DeleteFunc(slices.Clone(g.nodes), func(n *Node) bool { return len(n.out) > 0 })
	for _, n := range append(exits, g.nodes...) { // any that is not reached from an exit leads to a cycle
		if _, seen := index[n]; !seen {
			enter(n)
		}
		for len(path) > 0 {
			st := path[len(path)-1]
			if len(st.after) == len(st.node.in) {
				index[st.node], s.steps, path = len(s.steps), append(s.steps, st), path[:len(path)-1]
				if err := st.freezeBodies(); err != nil {
					return nil, err
				}
				continue
			}
			from := st.node.in[len(st.after)].From
			switch i, seen := index[from]; {
			case !seen:
				enter(from)
			case i == visiting:
				return nil, &Refusal{Reason: invalidStructure, Node: from, status: InvalidValue}
			default:
				st.after = append(st.after, i)
			}
		}
	}
	return s, nil
}

func (st *step) freezeBodies() error {
	for _, body := range st.Bodies {
		inner, err := body.freeze()
		if err != nil {
			return err
		}
		st.inner = append(st.inner, inner)
	}
	return nil
}

// walk visits s and every snapshot inside it, and each of their steps, in an order in which they could run.
func (s *snapshot) walk(eachSnapshot func(*snapshot), eachStep func(*step)) {
	eachSnapshot(s)
	for _, st := range s.steps {
		eachStep(st)
		for _, inner := range st.inner {
			inner.walk(eachSnapshot, eachStep)
		}
	}
}

func (s *snapshot) allSteps() (steps []*step) {
	s.walk(func(*snapshot) {}, func(st *step) { steps = append(steps, st) })
	return steps
}

func (s *snapshot) allConditions() (conditions []*condition) {
	s.walk(func(s *snapshot) { conditions = append(conditions, s.conditions...) }, func(*step) {})
	return conditions
}
