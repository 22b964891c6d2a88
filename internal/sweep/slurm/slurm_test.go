package slurm

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Limits on submissions need an accounting database, which the cluster of make test-slurm lacks. The message is that of
// ESLURM_ACCOUNTING_POLICY.
const limitedSbatch = `for arg; do case $arg in --array=*) last=${arg#--array=0-} ;; esac; done
[ "$last" -lt "$MOST" ] && echo '42;cluster' && exit
echo "sbatch: error: Batch job submission failed: Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)" >&2
exit 1`

func TestSubmitKeepsWithinLimits(t *testing.T) {
	dir := t.TempDir()
	for name, script := range map[string]string{"scontrol": `printf 'Configuration data\n%s\n' "$CONFIG"`, "sbatch": limitedSbatch} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script), 0o777); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", dir)
	for _, c := range []struct {
		config, most string
		tried        []int
		refusal      string
	}{
		{"MaxArraySize            = 1001", "999", []int{100}, ""},
		{"MaxArraySize            = 40", "999", []int{40}, ""},
		{"MaxArraySize = 1001\nSchedulerParameters     = bf_window=9,max_array_tasks=30,defer", "999", []int{30}, ""},
		{"MaxArraySize = 1001\nMaxJobCount             = 50", "999", []int{25}, ""},
		{"MaxArraySize = 1001", "20", []int{100, 50, 25, 12}, ""},
		{"MaxArraySize = 4", "0", []int{4, 2, 1}, "job submit limit"},
		{"MaxArraySize = 0", "999", nil, "allows no job arrays"},
	} {
		t.Setenv("CONFIG", c.config)
		t.Setenv("MOST", c.most)
		var tried []int
		job, err := Array{}.Submit(t.Context(), 100, func(tasks int) error { tried = append(tried, tasks); return nil })
		if !slices.Equal(tried, c.tried) || c.refusal == "" && (err != nil || job != "42") || c.refusal != "" && (err == nil || !strings.Contains(err.Error(), c.refusal)) {
			t.Errorf("%s, with room for %s: tried %v, and got %q, %v", c.config, c.most, tried, job, err)
		}
	}
}
