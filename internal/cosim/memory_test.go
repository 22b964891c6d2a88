package cosim

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
)

// touch runs a kernel on sectors 0, 1 and 3 of three lines, and lists the requests to the GPU's memory.
func touch(t *testing.T, options ...string) (list []string) {
	c := newCPU(t, append(options, "set=instruction_cache.perfect=true", "memory_base=0x40000000")...)
	c.launchOn("sectors", 3, c.call(malloc, fields{16: 4 << 20}))
	c.call(threadSync, nil)
	for _, r := range c.seen {
		if !r.Host {
			list = append(list, fmt.Sprintf("%c%d+%d", "rwa"[r.Kind], r.Addr-0x40000000, r.Size))
		}
	}
	return list
}

func TestRequestsAreRunsOfSectors(t *testing.T) {
	for options, want := range map[string]string{
		"attach=none":                "",
		"attach=sm":                  "r0+32 r32+32 r96+32 a128+32 a160+32 a224+32 w256+32 w288+32 w352+32",
		"attach=sm request_size=128": "r0+64 r96+32 a128+64 a224+32 w256+64 w352+32",
		"attach=l2 request_size=64":  "r0+64 r96+32 r128+64 r224+32", // it does the atomics, and keeps the writes
	} {
		if got := touch(t, strings.Fields(options)...); !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%s: got %v, want %s", options, got, want)
		}
	}
}

func TestPagesGetFramesInTurn(t *testing.T) {
	c := newCPU(t, "attach=sm", "memory_size=4MiB", "set=instruction_cache.perfect=true")
	start := c.call(malloc, fields{16: 16 << 20})
	for _, step := range []struct{ page, frame int }{{5, 0}, {1, 1}, {5, 0}, {2, 0}} {
		if c.log.Len() > 0 {
			t.Error(&c.log)
		}
		c.seen = nil
		c.launchOn("sectors", 1, start+step.page*frameSize+512)
		c.call(threadSync, nil)
		if r := c.seen[slices.IndexFunc(c.seen, func(r Request) bool { return !r.Host })]; r.Addr != uint64(step.frame*frameSize+512) {
			t.Errorf("page %d is at %#x, want frame %d", step.page, r.Addr, step.frame)
		}
	}
	if !strings.Contains(c.log.String(), "pages now share addresses") {
		t.Errorf("running out of frames gave %q", &c.log)
	}
}

func TestBadOptionsAreNamed(t *testing.T) {
	for options, want := range map[string]string{
		"":                               "one source of work, and has 0",
		"work=packets listen=s":          "one source of work, and has 2",
		"work=packets sms=4":             `no option "sms"`,
		"work=packets attach=l1":         "one of none, sm, l2",
		"work=packets request_size=48":   "power of two from 32 to 128",
		"work=packets memory_base=-1":    "memory_base=-1",
		"work=packets memory_base=1":     "multiple of 128",
		"work=packets memory_size=1MiB":  "at least 2MiB",
		"work=packets host_requests=0":   "at least 1",
		"work=packets set=sm.count=0":    "sm.count",
		"work=packets executable=absent": "absent",
		"work=messages executable=a.out": "only for a trace",
		"replay=absent":                  "absent",
		"listen=testdata":                "no socket",
	} {
		if _, err := Open(strings.Fields(options), Host{Log: io.Discard}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", options, err, want)
		}
	}
}

func TestAClosedGPULeavesItsFolderToTheNext(t *testing.T) {
	options := []string{"work=messages", "gpu=v100", "force=true", "out=" + t.TempDir()}
	for range 2 {
		g, err := Open(options, Host{Log: io.Discard})
		if err == nil {
			err = g.Close()
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}
