package device

// readyTask is a task's place among those that have started. It lies in the task's op.
type readyTask struct {
	task
	op            *op
	id            uint64
	before, after *readyTask
}

// readyLine is the started tasks, in the order in which they get their turns. There may be one for each stream.
type readyLine struct{ first, last *readyTask }

func (l *readyLine) push(t *readyTask) {
	if t.before, t.after = l.last, nil; l.last == nil {
		l.first = t
	} else {
		l.last.after = t
	}
	l.last = t
}

func (l *readyLine) remove(t *readyTask) {
	forward, back := &l.first, &l.last
	if t.before != nil {
		forward = &t.before.after
	}
	if t.after != nil {
		back = &t.after.before
	}
	*forward, *back = t.after, t.before
}

// only returns the task if there is just one, and otherwise nil.
func (l *readyLine) only() *readyTask {
	if l.first != l.last {
		return nil
	}
	return l.first
}
