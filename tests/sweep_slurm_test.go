//go:build slurm

package tests

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/heddle-gpu/heddle/internal/sweep/index"
)

// clusterStudy refuses any cluster but that of scripts/slurm, which has two CPUs and arrays of five tasks.
func clusterStudy(t *testing.T) *study {
	if config, _ := os.ReadFile(os.Getenv("SLURM_CONF")); !strings.Contains(string(config), "ClusterName=heddle\n") {
		t.Fatal("run these tests with make test-slurm")
	}
	return serialStudy(t) // a task at a gate holds its CPU
}

func onSlurm(args ...string) []string { return append([]string{"--on", "slurm"}, args...) }

// queue returns a field of each task of the job in a folder.
func (s *study) queue(out, format string) []string {
	name := string(readFile(s.t, s.path(out, ".sweep", "job")))
	return strings.Fields(execute(s.t, "squeue", "--noheader", "--array", "--states=all", "--name="+name, "--format="+format).exits(0).stdout)
}

func (s *study) attach(out string) result { return s.heddle("sweep", "--attach", "--out", out) }

func TestSlurmGivesTheLocalResults(t *testing.T) {
	s := clusterStudy(t)
	s.sweep("local", twentyFourPoints...).exits(0)
	s.runs()
	s.env = []string{"SQUEUE_PARTITION=closed", "SBATCH_EXPORT=NONE"}
	s.sweep("cluster", onSlurm(twentyFourPoints...)...).exits(0).tells("has 24 points in 5 tasks").tells("24 of them by replay")
	s.sameTables("local", "cluster")
	if n := s.runs(); n != 6 {
		t.Errorf("the program ran %d times for 6 numbers of SMs", n)
	}
	s.sweep("cluster", twentyFourPoints...).exits(0).tells("24 of 24 points are already done")

	// The command is killed halfway, and then the job.
	s.write("gate", "")
	cmd := s.start("killed", onSlurm(twentyFourPoints...)...)
	s.await("some points", func() bool { return len(s.finished("killed")) >= 5 })
	check(t, cmd.Process.Kill())
	_ = cmd.Wait()
	s.sweep("killed", "--vary", "sm.count=7", "./app", "sized").exits(125).tells("--attach")
	s.heddle("sweep", "--cancel", "--out", "killed").exits(0)
	earlier := s.finished("killed")
	check(t, os.Remove(s.path("gate")))
	s.sweep("killed", onSlurm(twentyFourPoints...)...).exits(0).tells("already done")
	s.kept(earlier)
	s.sameTables("local", "killed")
}

// The point that waits at the gate may be the one that records, and must not hold up the other.
func TestSlurmJobCanBeLeft(t *testing.T) {
	s := clusterStudy(t)
	s.write("gate", "")
	args := onSlurm("--partition", "main", "--time", "7", "--mem", "300M", "--sbatch=--comment=mine", "--vary", "sm.count=4,1", "./app", "sized")
	cmd := s.start("out", args...)
	s.await("the first point", func() bool { return len(s.finished("out")) == 1 })
	check(t, cmd.Process.Signal(syscall.SIGHUP))
	_ = cmd.Wait()
	if got := s.queue("out", "%P,%l,%m,%k"); !slices.Equal(got, []string{"main,7:00,300M,mine", "main,7:00,300M,mine"}) {
		t.Errorf("the tasks are %v", got)
	}
	job := s.queue("out", "%F")
	s.sweep("out", append([]string{"--detach"}, args...)...).exits(0).tells("the job goes on")
	if again := s.queue("out", "%F"); !slices.Equal(job, again) {
		t.Errorf("the job was %v, and is %v", job, again)
	}
	check(t, os.Remove(s.path("gate")))
	s.env = []string{"ANOTHER=login"}
	s.attach("out").exits(0).tells("2 of 2 points are done")
	if n := s.runs(); n != 2 {
		t.Errorf("the program ran %d times for 2 points", n)
	}
}

func TestSlurmJobIsRejoinedByItsCommand(t *testing.T) {
	s := clusterStudy(t)
	s.write("gate", "")
	s.write("input", "1")
	args := onSlurm("--vary", "sm.count=1,4", "./app", "sized")
	s.sweep("out", append([]string{"--detach"}, args...)...).exits(0)
	s.await("both points", func() bool { return len(s.finished("out")) == 1 && len(s.processes()) > 0 })
	s.write("input", "2")
	again := exec.CommandContext(t.Context(), "env", s.arguments(sweepArguments("out", args))...)
	stderr, err := again.StderrPipe()
	check(t, errors.Join(err, again.Start()))
	said := bufio.NewReader(stderr)
	first, _ := said.ReadString('\n')
	check(t, os.Remove(s.path("gate")))
	rest, _ := io.ReadAll(said)
	if err := again.Wait(); err != nil || !strings.Contains(first, "attached") || !strings.Contains(string(rest), "/input has changed") {
		t.Errorf("%v, after:\n%s%s", err, first, rest)
	}
	s.equalsLive("out", "./app", "sized")
}

func TestSlurmKeepsTextAsText(t *testing.T) {
	s := clusterStudy(t)
	s.writeStudyFile()
	s.sweep("local", "--file", "plans/study.toml").exits(0)
	for _, out := range []string{"`touch oops` %a\n#SBATCH --hold", `back\slash`} {
		s.sweep(out, onSlurm("--file", "plans/study.toml")...).exits(0)
		s.sameTables("local", out)
	}
	if _, err := os.Stat(s.path("oops")); err == nil {
		t.Error("a shell read an argument")
	}
}

func TestSlurmFailures(t *testing.T) {
	s := clusterStudy(t)
	s.sweep("out", onSlurm("--vary", "sm.count=1,2", "./app", "picky")...).exits(1).tells("exit status 3: two SMs are too few").tells("1 of 2 points are done")
	s.sweep("out", onSlurm("--partition", "none", "--vary", "sm.count=5", "./app", "picky")...).exits(125).tells("nvalid partition")

	s.sweep("out", onSlurm("--partition", "closed", "--detach", "--vary", "sm.count=1,5,6", "./app", "picky")...).exits(0)
	execute(t, "scancel", s.queue("out", "%F")[0]).exits(0)
	s.attach("out").exits(1).tells("ended as CANCELLED").tells("1 of 3 points are done")
}

// The first task has points 1 and 6, and runs out of time in the first.
func TestSlurmTaskThatIsEndedStopsNoOtherPoint(t *testing.T) {
	s := clusterStudy(t)
	s.write("gate", "")
	cmd := s.start("out", onSlurm("--time", "1", "--vary", "sm.count=4,1,2,3,5,6", "./app", "sized")...)
	_ = cmd.Wait()
	points := s.index("out").Points
	if !strings.Contains(points[0].Cause, "TIMEOUT") || slices.ContainsFunc(points[1:], func(p index.Point) bool { return p.State != index.Done }) {
		t.Errorf("%v, with %v", cmd.ProcessState, points)
	}
}
