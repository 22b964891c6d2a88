package report

import (
	"errors"
	"html"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/heddle-gpu/heddle/internal/timing/results"
	"github.com/heddle-gpu/heddle/internal/timing/stats"
)

// visible returns the text of a page.
func visible(t *testing.T, path string) string {
	t.Helper()
	text := regexp.MustCompile(`(?s)<(script|style).*?</(script|style)>|<[^>]*>`).ReplaceAllString(readFile(t, path), " ")
	return strings.Join(strings.Fields(html.UnescapeString(text)), " ")
}

func has(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in: %.1500s", want, text)
		}
	}
}

func TestReleasedResultsOpenWhole(t *testing.T) {
	// 160 blocks of 8 warps and one more warp run 11 instructions, and each lane has a sector of 32 bytes.
	text := visible(t, saved(t, OfRun(summarize(t, released))))
	has(t, text, "scale takes 5.62 µs", "2 launches", "Warp instructions 14,091", "32 sectors each", "1.31 MB", "In 1 other launch: Launch overhead",
		"ld.global.f32 %f0, [%a2];", "/src/scale.cu was not found", "l2.size 6MiB", "sm.count 80",
		"Stall reasons", "Resident warps", "Warps that an SM holds", "GFLOP/s", "FP32 15.7 TFLOP/s")
	if strings.Contains(text, "cannot be") {
		t.Errorf("something is missing: %s", text)
	}
	has(t, visible(t, saved(t, OfRun(withSource(t, released)))), "4 data[8 * i] *= 2;")
	if s := summarize(t, released); len(s.Spans) != 5 {
		t.Errorf("%d launches and copies", len(s.Spans))
	}
	has(t, text, "Waiting for commands")
	picked := visible(t, saved(t, OfRun(summarize(t, released, "scale:2"))))
	if has(t, picked, "Warp instructions 11 "); strings.Contains(picked, "Waiting for commands") {
		t.Error("the launches that were not picked count as waiting")
	}
}

func TestUsersTextStaysText(t *testing.T) {
	for kind, path := range hostilePages(t) {
		page := readFile(t, path)
		for _, markup := range []string{"<script>window", "<img", `onerror="`, "<!--", "<b></", "</title></svg><", "ZgotmplZ"} {
			if i := strings.Index(page, markup); i >= 0 {
				t.Errorf("the %s has %s", kind, page[max(i-100, 0):i+len(markup)])
			}
		}
		has(t, visible(t, path), hostile)
		if link := regexp.MustCompile(`(src|href)="(\w+:)?//[^"]*|url\(|@import`).FindString(page); link != "" {
			t.Errorf("the %s has %s", kind, link)
		}
	}
}

func TestResultsCannotQuoteOtherFiles(t *testing.T) {
	outside := filepath.Join(t.TempDir(), "private.cu")
	check(t, os.WriteFile(outside, []byte(strings.Repeat("confidential\n", 50)), 0o666))
	for name, change := range map[string]func(folder string, k *stats.Kernel){
		"a path to PTX": func(_ string, k *stats.Kernel) { k.PTXFile = outside },
		"a link to PTX": func(folder string, k *stats.Kernel) {
			_ = os.Remove(filepath.Join(folder, k.PTXFile))
			check(t, os.Symlink(outside, filepath.Join(folder, k.PTXFile)))
		},
		"a path to source": func(_ string, k *stats.Kernel) { k.Lines[0].Position = stats.Position{File: outside, Line: 1} },
	} {
		folder := t.TempDir()
		variant(t, folder, func(f *results.File) { change(folder, &f.Kernels[0]) })
		if strings.Contains(readFile(t, saved(t, OfRun(withSource(t, folder)))), "confidential") {
			t.Errorf("%s leads out of the results", name)
		}
	}
}

func TestBadResultsAreNamed(t *testing.T) {
	good, path := readFile(t, filepath.Join(released, results.StatsFile)), filepath.Join(t.TempDir(), "saved.json")
	for text, want := range map[string]string{
		"": "unexpected EOF", "[]": "not from heddle sim", "{}": "lacks format", good[:len(good)/2]: "after byte", good[:len(good)-2]: "damaged",
		strings.Replace(good, `"format": 1`, `"format": 2`, 1):     "use a newer one",
		strings.Replace(good, `"count": 80`, `"count": 0`, 1):      "sm.count = 0 is impossible",
		strings.Replace(good, `"cycles":`, `"cycles":-`, 1):        "impossible",
		strings.Replace(good, `"cycles":`, `"cycles":"1","x":`, 1): "cycles",
	} {
		check(t, os.WriteFile(path, []byte(text), 0o666))
		if _, err := results.Summarize(path); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	check(t, os.WriteFile(path, []byte("\ufeff"+strings.ReplaceAll(good, "\n", "\r\n")), 0o666))
	if s, err := results.Summarize(path); err != nil || len(s.Spans) != 5 {
		t.Errorf("as Windows saves it: %v", err)
	}
}

func TestOddNumbersGiveAPageOrAnError(t *testing.T) {
	good := readFile(t, filepath.Join(released, results.StatsFile))
	head, lists, _ := strings.Cut(good, `"kernels"`)
	random, number, folder := rand.New(rand.NewPCG(1, 2)), regexp.MustCompile(`[:,\[]\d+\b`), variant(t, t.TempDir(), slower(1))
	pages := 0
	for range 40 {
		odd, share := []string{"0", "0", "1", "-1", "4000000000", "4503599627370495"}[random.IntN(6)], random.Float64()
		if len(odd) > 1 {
			share /= 50
		}
		text := number.ReplaceAllStringFunc(lists, func(n string) string {
			if random.Float64() < share {
				return n[:1] + odd
			}
			return n
		})
		check(t, os.WriteFile(filepath.Join(folder, results.StatsFile), []byte(head+`"kernels"`+text), 0o666))
		if s, err := results.Summarize(filepath.Join(folder, results.StatsFile)); err == nil {
			saved(t, OfRun(s))
			saved(t, OfRuns([]*results.Summary{s, s}, []string{"a", "b"}))
			pages++
		}
	}
	if pages < 10 {
		t.Errorf("only %d gave pages", pages)
	}
}

func TestARunWithoutKernels(t *testing.T) {
	empty := summarize(t, variant(t, t.TempDir(), func(f *results.File) { f.Kernels, f.Transfers = []stats.Kernel{}, []stats.Transfer{} }))
	has(t, visible(t, saved(t, OfRun(empty))), "No kernel was simulated.")
	has(t, visible(t, saved(t, OfRuns([]*results.Summary{summarize(t, released), empty}, []string{"a", "b"}))), "b has no simulated kernel.", "This run does not have it.")
}

func TestALaunchAddsFewBytes(t *testing.T) {
	few, many := readFile(t, saved(t, OfRun(manyLaunches(t, 30)))), readFile(t, saved(t, OfRun(manyLaunches(t, 1030))))
	if each := (len(many) - len(few)) / 1000; each > 40 {
		t.Errorf("%d bytes a launch", each)
	}
}

func TestComparison(t *testing.T) {
	fast := summarize(t, released)
	slow := summarize(t, variant(t, t.TempDir(), func(f *results.File) {
		slower(3)(f)
		f.Config["l2"].(map[string]any)["size"] = "3MiB"
		for i := range f.Kernels {
			if k := &f.Kernels[i]; k.Demangled == "scale" {
				k.Name, k.Demangled = "old", "old"
			}
		}
	}))
	text := visible(t, saved(t, OfRuns([]*results.Summary{slow, fast}, []string{"before", "after"})))
	has(t, text, "after is 3.00× as fast as before", "old → scale", "Cycles 25,773 8,591 -67%", "l2.size 3MiB 6MiB")
	has(t, OfRuns([]*results.Summary{fast, slow}, []string{"before", "after"}).Headline, "before is 3.00× as fast as after")
	has(t, OfRuns([]*results.Summary{fast, fast}, []string{"a", "b"}).Headline, "b is as fast as a")

	// The same launches, one after another, take the cycles of the one that was hidden too: 11,450 for 8,591.
	serial := summarize(t, variant(t, t.TempDir(), func(f *results.File) { f.Kernels[1].Start = 50000 }))
	has(t, OfRuns([]*results.Summary{serial, fast}, []string{"a", "b"}).Headline, "b is 1.33× as fast as a")

	// Half the clock is half the speed, in the same cycles.
	half := summarize(t, variant(t, t.TempDir(), func(f *results.File) { f.Config["sm"].(map[string]any)["clock_mhz"] = 765 }))
	has(t, OfRuns([]*results.Summary{half, fast}, []string{"a", "b"}).Headline, "b is 2.00× as fast as a")
}

func TestSweep(t *testing.T) {
	folder := sweepFolder(t, "app", "gto", "lrr")
	check(t, os.Remove(filepath.Join(folder, "a #2", results.StatsFile)))
	writeSweep(t, folder)
	path := filepath.Join(folder, PageFile)
	has(t, visible(t, path), "fastest with sm.count=80, issue.scheduler=gto", "4.00× as fast as at the slowest", "2 points failed", "1 point still to run",
		"sm.count alone changes the time by up to 4.00×", "issue.scheduler alone changes the time by under 1%", "no such file", " 20 40 80 ")
	has(t, readFile(t, path), `href="a%20%231/report.html"`)
}

func TestAPointThatLeavesOutAKernelIsNotTheFastest(t *testing.T) {
	changed := func(change func(*results.File)) string {
		folder := sweepFolder(t, "app", "gto")
		fastest := filepath.Join(folder, "a #2")
		check(t, os.RemoveAll(fastest))
		variant(t, fastest, change)
		return writeSweep(t, folder)
	}
	without := func(leftOut func(stats.Kernel) bool) func(*results.File) {
		return func(f *results.File) { f.Kernels = slices.DeleteFunc(f.Kernels, leftOut) }
	}
	has(t, changed(without(func(k stats.Kernel) bool { return k.Demangled == "scale" })),
		"fastest with sm.count=40", "2.00× as fast", "leaves out 1 point at which a kernel such as scale never ran")
	has(t, changed(without(func(k stats.Kernel) bool { return k.Launch == 1 })), "fastest with sm.count=80", "numbers of launches differ")
	has(t, changed(func(f *results.File) { f.Kernels[1].Name, f.Kernels[1].Demangled = "other", "other" }), "fastest with sm.count=80")
}

func TestAComparisonOfUnlikeRunsSaysSo(t *testing.T) {
	other := summarize(t, variant(t, t.TempDir(), func(f *results.File) {
		for i := range f.Kernels {
			f.Kernels[i].Name += "_other"
		}
	}))
	const point = "a-study-of-the-caches/points/app,l1.latency=28,l1.size=64KiB,sm.count="
	has(t, OfRuns([]*results.Summary{summarize(t, released), other}, []string{point + "40", point + "80"}).Headline,
		"sm.count=80 is as fast as …", "sm.count=40: ", "no kernel is in every run")
}

func TestAPageIsReplacedWholeButALinkStays(t *testing.T) {
	page := OfRun(summarize(t, released))
	path, link := saved(t, page), filepath.Join(t.TempDir(), "link.html")
	before, err := os.Stat(path)
	check(t, errors.Join(err, page.Save(path), os.Symlink(path, link), page.Save(link)))
	after, err := os.Stat(path)
	if _, linkErr := os.Readlink(link); errors.Join(err, linkErr) != nil || os.SameFile(before, after) {
		t.Errorf("the page was written in place, or: %v", errors.Join(err, linkErr))
	}
}

func TestASweepOfOneKeyAtATime(t *testing.T) {
	w, keys := new(workload), []string{"a", "b", "c"}
	for i, values := range []string{"1 1 1", "2 1 1", "1 2 1", "1 1 2"} {
		p := &point{Seconds: float64(4 - i)}
		p.Values, w.Points = strings.Fields(values), append(w.Points, p)
	}
	w.explain(keys)
	has(t, w.Answer, "fastest with c=2: ", "4.00×")
	for _, c := range sweepCharts(keys, w.Points, func(p *point) float64 { return p.Seconds }) {
		if len(c.Marks) != 2 {
			t.Errorf("a chart has %d points", len(c.Marks))
		}
	}
}

func TestSweepValuesLieByTheirSize(t *testing.T) {
	var points []*point
	for _, size := range []string{"4MiB", "512KiB", "1MiB"} {
		p := new(point)
		p.Values, points = []string{size}, append(points, p)
	}
	if _, places, scale := keyAxis(0, points); places["512KiB"] != 19 || places["1MiB"] != 20 || places["4MiB"] != 22 || scale == "" {
		t.Errorf("got %v", places)
	}
}
