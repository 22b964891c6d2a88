package sweep

import (
	"fmt"
	"os"
	"time"

	"github.com/heddle-gpu/heddle/internal/sweep/watch"
	"github.com/heddle-gpu/heddle/internal/timing/results"
)

// outcome is how a point ended. It is in the point's folder.
type outcome struct {
	Round    string
	Began    time.Time // the round
	Node     string    // of the cluster, if that is where it ran
	Model    string
	Evidence string // names a file that many points share
	Cause    string // of a failure
	Replayed bool
	Sizes    string // of the results, which a crash of the machine may cut short
}

// evidence is what a run of a program depended on.
type evidence struct {
	Setup map[string]string
	watch.Usage
	changed []watch.Input
}

func (f *folder) keep(e *evidence) (name string, err error) {
	name = digest(fmt.Sprint(*e))
	if path := f.file(evidenceFolder, name); !readable(path) {
		err = save(path, e)
	}
	return name, err
}

func readable(path string) bool {
	_, err := load[evidence](path)
	return err == nil
}

func sizes(pointFolder string) string {
	var all []int64
	for _, name := range []string{results.StatsFile, rowsFile} {
		if info, err := os.Stat(pointFolder + "/" + name); err == nil {
			all = append(all, info.Size())
		}
	}
	return fmt.Sprint(all)
}

// outcome returns that of a point, or nil if it has none.
func (f *folder) outcome(at point) *outcome {
	o, _ := load[outcome](f.file(at.Folder, outcomeFile))
	return o
}

// judge says whether outcomes still stand. It looks at each set of inputs once, so it is good for one moment.
type judge struct {
	*folder
	plan  *Plan
	known map[string]*evidence
}

func (j *judge) evidence(o *outcome) *evidence {
	e, ok := j.known[o.Evidence]
	if !ok {
		if e, _ = load[evidence](j.file(evidenceFolder, o.Evidence)); e != nil {
			e.changed, e.Inputs = j.files.Changed(e.Inputs), nil
		}
		j.known[o.Evidence] = e
	}
	return e
}

// stale says why an outcome is not what its point would give now, or nothing if it is.
func (j *judge) stale(at point, o *outcome) string {
	e, w := j.evidence(o), &j.plan.Workloads[at.Workload]
	if e == nil || o.Sizes != sizes(j.file(at.Folder)) {
		return "files of the results are missing or damaged"
	}
	if thing := w.difference(e.Setup); thing != "" {
		return thing + " has changed"
	}
	if o.Model != at.Model {
		return "the GPU has changed"
	}
	if e.Unknown != "" {
		return "what the program reads is not known: " + e.Unknown
	}
	if path := j.changed(o, func(watch.Input) bool { return true }); path != "" {
		return path + " has changed"
	}
	if e.ReadsStdin && o.Cause == "" && w.losesInput() {
		return "the standard input has changed"
	}
	return ""
}

// changed returns the first of an outcome's inputs that counts and is no longer as it was, if there is one.
func (j *judge) changed(o *outcome, counts func(watch.Input) bool) string {
	e := j.evidence(o)
	if e == nil {
		return ""
	}
	here, _ := os.Hostname() // without one, every node is another
	for _, in := range e.changed {
		// Each node has a C library of its own, which says nothing about the one here.
		theirs := o.Node != "" && o.Node != here && watch.LocalAndUnchanged(in.Path, j.path, o.Began)
		if counts(in) && !theirs {
			return in.Path
		}
	}
	return ""
}

func (w *workload) losesInput() bool { return w.LosesStdin && w.Stdin == "" }
