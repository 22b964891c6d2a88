package sweep

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/jedib0t/go-pretty/v6/progress"
	"golang.org/x/term"

	"github.com/heddle-gpu/heddle/internal/simt"
)

// meter shows how far the points have come: as a bar on a terminal, and elsewhere as a line for each.
type meter struct {
	out          *os.File
	mutex        sync.Mutex
	ended, total int

	bar     *progress.Progress
	tracker *progress.Tracker
	drawn   sync.WaitGroup
}

func newMeter(out *os.File, total int) *meter {
	m := &meter{out: out, total: total}
	if !term.IsTerminal(int(out.Fd())) || os.Getenv("TERM") == "dumb" {
		return m
	}
	m.bar, m.tracker = new(progress.Progress), &progress.Tracker{Message: fmt.Sprint(total, " points"), Total: int64(total)}
	m.bar.SetOutputWriter(out)
	m.bar.SetAutoStop(true)
	m.bar.SetTrackerPosition(progress.PositionRight)
	style := m.bar.Style()
	style.Visibility.ETA, style.Visibility.Percentage = true, false
	style.Options.TimeInProgressPrecision, style.Options.TimeDonePrecision = time.Second, time.Second
	style.Options.Separator, style.Options.DoneString, style.Options.ErrorString = " ", "ended", "stopped"
	m.bar.AppendTracker(m.tracker)
	m.drawn.Go(m.bar.Render)
	return m
}

func (m *meter) say(text string) {
	if m.bar != nil {
		m.bar.Log("heddle: %s", simt.Printable(text))
	} else {
		_, _ = fmt.Fprintln(m.out, "heddle:", simt.Printable(text))
	}
}

// add counts a point that has ended, with a cause if it failed.
func (m *meter) add(name, cause string) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.ended++
	if cause != "" {
		m.say(fmt.Sprintf("[%d/%d] %s failed", m.ended, m.total, name))
	} else if m.bar == nil {
		m.say(fmt.Sprintf("[%d/%d] %s", m.ended, m.total, name))
	}
	if m.bar != nil {
		m.tracker.Increment(1)
	}
}

func (m *meter) stop() {
	if m.bar != nil && m.ended < m.total {
		m.tracker.MarkAsErrored()
	}
	m.drawn.Wait()
}
