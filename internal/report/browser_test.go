//go:build browser

package report

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/heddle-gpu/heddle/internal/timing/results"
)

// tab is a page in headless Chromium. Its test fails if the page writes to the console, or asks for anything but itself.
type tab struct {
	*testing.T
	ctx  context.Context
	page string
}

func openTab(t *testing.T, path string) *tab {
	t.Helper()
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.DisableGPU, chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.WindowSize(1200, 800),
	})
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	ctx, closeBrowser := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := &tab{t, ctx, (&url.URL{Scheme: "file", Path: path}).String()}
	var watchers sync.WaitGroup
	t.Cleanup(func() { closeTab(); closeBrowser(); cancel(); watchers.Wait() })

	console, requests := chromedp.Console(ctx), chromedp.Events(ctx, network.RequestWillBeSent)
	watchers.Go(func() {
		for message, err := range console {
			if err == nil {
				t.Errorf("the console has %s", message.Text)
			}
		}
	})
	loaded := make(chan bool, 1)
	watchers.Go(func() {
		for event, err := range requests {
			if err == nil && event.Request.URL == b.page {
				loaded <- true
			} else if err == nil && !strings.HasPrefix(event.Request.URL, "data:") {
				t.Errorf("the page asks for %s", event.Request.URL)
			}
		}
	})
	b.do(chromedp.Navigate(b.page))
	select {
	case <-loaded:
	case <-ctx.Done():
		t.Fatal("requests are not being seen")
	}
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	check(b, chromedp.Do(b.ctx, steps...))
}

// value evaluates JavaScript once the page has been drawn.
func value[T any](b *tab, expression string) T {
	b.Helper()
	const drawn = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](fmt.Sprintf("%s.then(() => (%s))", drawn, expression), chromedp.EvalAwaitPromise))
	check(b, err)
	return result
}

func (b *tab) expect(condition string) {
	b.Helper()
	if !value[bool](b, "Boolean("+condition+")") {
		b.Errorf("at %s, this is false: %s", value[string](b, "location.hash"), condition)
	}
}

// visitAll follows every link within the page, in a wide and in a narrow window, and returns how many views there are.
func (b *tab) visitAll() int {
	b.Helper()
	links := value[[]string](b, `[...new Set([...document.querySelectorAll("a[href^='#']")].map(a => a.getAttribute("href")))]`)
	for _, width := range []int64{1200, 360} {
		b.do(chromedp.EmulateViewport(width, 800))
		for _, link := range links {
			value[string](b, fmt.Sprintf("location.hash = %q", link))
			b.expect(`(box => box.height > 30 && box.top < innerHeight && box.bottom > 0)(document.querySelector(":target").getBoundingClientRect()) &&
				[...document.querySelectorAll("main")].filter(main => main.checkVisibility()).length === 1 &&
				document.documentElement.scrollWidth <= innerWidth`)
		}
	}
	return len(links)
}

func TestBrowserOpensEveryView(t *testing.T) {
	b := openTab(t, saved(t, OfRun(withSource(t, released))))
	// The overview and its four parts; and for each of two kernels, its page and six views.
	if n := b.visitAll(); n != 5+2*7 {
		t.Errorf("%d views", n)
	}
	value[string](b, `location.hash = "kernel-1-source"`)
	const chosen = `[...document.querySelectorAll("#kernel-1 .chosen")].map(row => row.textContent).join()`
	has(t, value[string](b, chosen), "data[8 * i] *= 2;", "ld.global.f32")
	b.expect(`!document.querySelector("#kernel-1 .pane:last-child [data-link='1']").click()`)
	has(t, value[string](b, chosen), "threadIdx.x", "mad.lo.u32")
}

func TestBrowserShowsUsersTextAsText(t *testing.T) {
	for kind, path := range hostilePages(t) {
		t.Run(kind, func(t *testing.T) {
			b := openTab(t, path)
			b.visitAll()
			has(t, value[string](b, "document.body.textContent"), hostile)
			b.expect(`window.ran === undefined && document.images.length === 0 && document.scripts.length <= 2`)
			if kind == "run" {
				value[string](b, `location.hash = "timeline"`)
				has(t, b.pointAtLongest(), "</script></title></svg><script>")
				b.expect(`document.querySelector(".tip").children.length === 0`)
			}
		})
	}
}

// pointAtLongest zooms to the longest launch, which is on the first track, and returns what its tooltip says.
func (b *tab) pointAtLongest() string {
	b.Helper()
	b.expect(`!document.querySelector("[data-zoom=longest]").click()`)
	x, y := b.middleOfFirstTrack()
	b.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, x, y))
	return value[string](b, `document.querySelector(".tip").innerText`)
}

func (b *tab) middleOfFirstTrack() (x, y float64) {
	at := value[[2]float64](b, `(box => [box.left + box.width / 2 + 30, box.top + 38])(document.querySelector("canvas").getBoundingClientRect())`)
	return at[0], at[1]
}

func TestBrowserWithTenThousandLaunches(t *testing.T) {
	b := openTab(t, saved(t, OfRun(manyLaunches(t, 10000))))
	t.Logf("it loads in %.0f ms", value[float64](b, `performance.getEntriesByType("navigation")[0].loadEventEnd`))
	b.expect(`document.querySelectorAll("*").length < 5000`)
	value[string](b, `location.hash = "timeline"`)
	b.expect(`(canvas => new Set(new Uint32Array(canvas.getContext("2d").getImageData(0, 38, canvas.width, 1).data.buffer)))(
		document.querySelector("canvas")).has(0xffd8783b)`) // the first kernel's colour
	has(t, b.pointAtLongest(), "scale, launch 1", "5,830 cycles")
	b.do(chromedp.MouseClickXY(b.middleOfFirstTrack()))
	_, err := chromedp.Run(b.ctx, chromedp.Poll[bool](`location.hash === "#kernel-1"`))
	check(t, err)
}

func TestBrowserSortsASweep(t *testing.T) {
	folder := sweepFolder(t, "app", "gto", "lrr")
	writeSweep(t, folder)
	b := openTab(t, filepath.Join(folder, PageFile))
	b.expect(`!document.querySelectorAll(".sortable button")[1].click()`)
	if order := value[string](b, `[...document.querySelector(".sortable").tBodies[0].rows].map(row => row.cells[1].textContent).join()`); order != "80,80,40,40,20,20" {
		t.Errorf("by time, sm.count is %s", order)
	}
	link, err := url.Parse(value[string](b, `document.querySelector(".sortable a").href`))
	if check(t, err); !IsPage(link.Path) {
		t.Errorf("%s is no page", link)
	}
}

func TestBrowserOpensAComparison(t *testing.T) {
	slow := summarize(t, variant(t, t.TempDir(), slower(2)))
	b := openTab(t, saved(t, OfRuns([]*results.Summary{slow, summarize(t, released)}, []string{"before", "after"})))
	b.visitAll()
	has(t, value[string](b, "document.body.innerText"), "after is 2.00× as fast as before")
}

// This is not in make test because Go first has to build its pprof.
func TestGoToolPprofListsTheSource(t *testing.T) {
	var profile bytes.Buffer
	check(t, WriteProfile(&profile, summarize(t, released)))
	path := filepath.Join(t.TempDir(), "cycles.pb.gz")
	check(t, os.WriteFile(path, profile.Bytes(), 0o666))
	out, err := exec.Command("go", "tool", "pprof", "-sample_index=warp_instructions", "-source_path=testdata/src", "-trim_path=/src", "-list=scale", path).CombinedOutput()
	check(t, err)
	has(t, strings.Join(strings.Fields(string(out)), " "), "8967 8967 4: data[8 * i] *= 2;")
}
