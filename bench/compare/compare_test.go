package main

import (
	"math"
	"strings"
	"testing"
)

func script(name, text string) contender { return command(name, "sh", "-c", text) }

func TestTablesGiveRatiosAndHideNoFailure(t *testing.T) {
	cases := []string{"a", "b"}
	times, err := measure(cases, 2,
		script("CUDA", `echo a,99,2,ok; echo b,99,8,ok`),
		script("OpenCL", `echo a,1,1,ok; echo b,1,1,WRONG`),
		script("PoCL", `echo a,99,32,ok; echo b,99,8,ok`),
		script("Intel", `echo a,99,8,ok; echo b,99,128,ok`))
	if err == nil || !strings.Contains(err.Error(), "OpenCL, b") {
		t.Errorf("got the error %v", err)
	}
	const want = `| Case | CUDA | OpenCL | PoCL | Intel | Better peer | CUDA's speed-up | OpenCL's speed-up |
| --- | ---: | ---: | ---: | ---: | ---: | ---: | ---: |
| a | 2.00 | 1.00 | 32.0 | 8.00 | 8.00 | 4.00 | 8.00 |
| b | 8.00 | failed | 8.00 | 128 | 8.00 | 1.00 | failed |
| **Geometric mean** | 4.00 | failed | 16.0 | 32.0 | 8.00 | 2.00 | failed |
| s | CUDA | 4.00 | 8.00 | 2.00 | 1.00 (b) |
| s | OpenCL | failed | failed | failed | failed (b) |
`
	if got := markdown(append(tabulateWithMeans(cases, withSpeedUps(times)...), summarize("s", cases, times)...)); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestACrashFailsTheCasesThatAreLeft(t *testing.T) {
	times, err := measure([]string{"a", "b"}, 1, script("Crash", `echo a,9,3,ok; exit 2`))
	if got := times[0].values; err == nil || got[0] != 3 || !math.IsNaN(got[1]) {
		t.Errorf("got %v and the error %v", got, err)
	}
}

func TestAWrongWayHasNoTime(t *testing.T) {
	ways, err := selfTimed(script("", `echo '"a, small",2,memcpy,1,ok'; echo b,2,memcpy,1,WRONG`))
	if err == nil || len(ways) != 2 || ways[0] != (way{"a, small", 2, "memcpy", 1}) || !math.IsNaN(ways[1].ms) {
		t.Errorf("got %v and the error %v", ways, err)
	}
}

func TestEachColdRunHasAnEmptyCache(t *testing.T) {
	if _, err := wallTimes(2, script("", `mkdir "$XDG_CACHE_HOME/heddle"`).fromCold()); err != nil {
		t.Error(err)
	}
}

func TestBaselineHasEveryCase(t *testing.T) {
	names, err := caseNames("../yardstick/cases.cpp")
	if err != nil {
		t.Fatal(err)
	}
	if baseline, err := readBaseline("../yardstick/gpgpu-sim.csv", names); err != nil || !(baseline.geometricMean() > 0) {
		t.Errorf("got %v and the error %v", baseline, err)
	}
}
