package tests

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/heddle-gpu/heddle/internal/timing/results"
)

// started is a command that runs beside a test.
type started struct {
	*exec.Cmd
	t              *testing.T
	stdin          io.Closer
	stdout, stderr *bufio.Reader
}

func startHeddle(t *testing.T, args ...string) started {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), heddlePath(t), args...)
	stdin, err := cmd.StdinPipe()
	check(t, err)
	stdout, err := cmd.StdoutPipe()
	check(t, err)
	stderr, err := cmd.StderrPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the context has killed it, if need be
	return started{cmd, t, stdin, bufio.NewReader(stdout), bufio.NewReader(stderr)}
}

// await reads up to a line that has some text, and returns that line.
func (s started) await(from *bufio.Reader, text string) string {
	s.t.Helper()
	var skipped strings.Builder
	for {
		line, err := from.ReadString('\n')
		if strings.Contains(line, text) {
			return line
		}
		if skipped.WriteString(line); err != nil {
			rest, _ := io.ReadAll(s.stderr)
			s.t.Fatalf("%v ended without %q:\n%s%s", s.Args, text, &skipped, rest)
		}
	}
}

// finish waits for the command, and returns what is left of its output.
func (s started) finish() result {
	stdout, _ := io.ReadAll(s.stdout)
	stderr, _ := io.ReadAll(s.stderr)
	_ = s.Wait() // the result has the status
	return result{s.t, string(stdout), string(stderr), s.ProcessState}
}

func serve(t *testing.T, flags ...string) (server started, socket string) {
	t.Helper()
	socket = filepath.Join(t.TempDir(), "gpu.sock")
	server = startHeddle(t, append(append([]string{"serve"}, flags...), socket)...)
	server.await(server.stderr, "serving")
	return server, socket
}

func recordedProgram(t *testing.T) string {
	return static12.program(t, "recorded.cu", "-arch=sm_70", "-lineinfo")
}

// featurePrograms builds the programs whose cases cover the APIs. Each comes with the words that go before it.
func featurePrograms() map[string]func(*testing.T) []string {
	b := static12
	plain := func(name string, flags ...string) func(*testing.T) []string {
		return func(t *testing.T) []string { return []string{b.program(t, name, flags...)} }
	}
	withDriver := func(t *testing.T, name string, flags ...string) string {
		return b.link(t, b.compile(t, testdata(name), flags...), "-L"+filepath.Dir(b.file(t, "lib/stubs/libcuda.so")), "-lcuda")
	}
	return map[string]func(*testing.T) []string{
		"devices": plain("devices.cu"), "memory": plain("memory.cu"), "streams": plain("streams.cu"),
		"launches": plain("launches.cu", "-arch=sm_75"), "graphs": plain("graphs.cu"), "pools": plain("pools.cu"),
		"textures":      plain("textures.cu", "-Wno-deprecated-declarations"),
		"combined":      func(t *testing.T) []string { return []string{combinedProgram(t, b, "-O3")} },
		"driver graphs": func(t *testing.T) []string { return []string{withDriver(t, "graphs_driver.cu")} },
		"opencl":        func(t *testing.T) []string { return []string{openclProgram(t, testdata("opencl_api.cpp"))} },
		"driver": func(t *testing.T) []string {
			return append(append([]string{"env"}, moduleVariables(t, b)...), withDriver(t, "driver.cu", "-w"))
		},
		"nested": func(t *testing.T) []string {
			return []string{b.link(t, b.compile(t, testdata("nested.cu"), "-rdc=true"), b.compile(t, testdata("nested_child.cu"), "-rdc=true"))}
		},
	}
}

// eachFeature runs a test for every case of those programs.
func eachFeature(t *testing.T, test func(t *testing.T, command []string)) {
	for name, build := range featurePrograms() {
		parallel(t, name, func(t *testing.T) {
			command := build(t)
			cases := strings.Fields(heddle(t, command...).passes().stdout)
			if len(cases) == 0 {
				t.Fatal("the program has no cases")
			}
			for _, c := range cases {
				parallel(t, c, func(t *testing.T) { test(t, append(command[:len(command):len(command)], c)) })
			}
		})
	}
}

func TestEveryFeatureRunsOnAServer(t *testing.T) {
	t.Parallel()
	_, socket := serve(t, "--devices", "2", "--engine", "interp")
	eachFeature(t, func(t *testing.T, command []string) {
		heddle(t, append([]string{"--connect", socket}, command...)...).exits(0)
	})
}

func TestYardstickOnAServer(t *testing.T) {
	t.Parallel()
	in := func(name string) string { return inRoot("bench", "yardstick", name) }
	_, socket := serve(t, "--engine", "native")
	for _, program := range []string{
		static12.link(t, static12.compile(t, in("cases.cpp"), yardstickFlags()...)),
		openclProgram(t, in("cases.cpp"), "-O1", fmt.Sprintf("-DKERNELS=%q", in("kernels.inc")), fmt.Sprintf("-DDIALECT=%q", in("dialect.h"))),
	} {
		if r := heddle(t, "--connect", socket, program, "small").passes(); strings.Count(r.stdout, ",ok\n") != 13 {
			t.Errorf("it printed:\n%s", r.stdout)
		}
	}
}

func TestFaultsOnAServerAreTheClients(t *testing.T) {
	t.Parallel()
	server, socket := serve(t, "--devices", "2")
	for name, lines := range map[string][]string{
		"wild": {"illegal address"}, "callbacks_after_a_fault": {"illegal address"}, "misaligned": {"misaligned address"},
		"read_only": {"read-only"}, "bad_copy": nil, "assertion": {"Assertion `value == 1` failed", "assertion failed"},
		"deadlock": {"deadlock"},
	} {
		heddle(t, "--connect", socket, faults(t, static12), name).exits(0).prints("").says(lines...)
	}
	check(t, server.Process.Signal(syscall.SIGTERM))
	server.finish().passes().prints("")
	if _, err := os.Lstat(socket); err == nil {
		t.Error("the server left its socket")
	}
}

func TestATimedServerGivesTheCyclesOfSim(t *testing.T) {
	t.Parallel()
	program, out := recordedProgram(t), filepath.Join(t.TempDir(), "results")
	server, socket := serve(t, "--gpu", "v100", "--out", out, "--once")
	heddle(t, "--connect", socket, program, "mixed").passes().prints(greeting)
	served := simulation{result: server.finish().exits(0), out: out}
	check(t, json.Unmarshal(served.file(results.StatsFile), &served.File))
	served.matches(simulate(t, program, "mixed"))
}

func TestThirtyTwoClientsAtOnce(t *testing.T) {
	t.Parallel()
	program := recordedProgram(t)
	_, socket := serve(t, "--engine", "interp")
	clients, addresses := make([]started, 32), map[string]bool{}
	for i := range clients {
		clients[i] = startHeddle(t, "run", "--connect", socket, program, "neighbour")
	}
	for _, c := range clients {
		addresses[c.await(c.stdout, "0x")] = true
	}
	if len(addresses) != 1 {
		t.Errorf("the clients do not use the same addresses, and so show no isolation: %v", addresses)
	}
	for _, c := range clients {
		check(t, c.stdin.Close())
	}
	for _, c := range clients {
		c.finish().passes()
	}
}

func TestAServerThatDiesIsAnError(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"mid_kernel", "mid_copy"} {
		server, socket := serve(t)
		client := startHeddle(t, "run", "--connect", socket, recordedProgram(t), name)
		client.await(client.stdout, "under way")
		check(t, server.Process.Kill())
		client.finish().exits(0).prints("cudaErrorDevicesUnavailable, then cudaErrorDevicesUnavailable\n").says("connection to the server is lost")

		_ = server.Wait() // and the next takes over its socket
		again := startHeddle(t, "serve", socket)
		again.await(again.stderr, "serving")
	}
}

func TestAClientThatDiesFreesEverything(t *testing.T) {
	t.Parallel()
	program := recordedProgram(t)
	server, socket := serve(t, "--verbose")
	holdsMemory := func() bool {
		return strings.Contains(string(readFile(t, fmt.Sprintf("/proc/%d/maps", server.Process.Pid))), "memfd:heddle")
	}
	for _, name := range []string{"mid_kernel", "mid_copy"} {
		client := startHeddle(t, "run", "--connect", socket, program, name)
		if client.await(client.stdout, "under way"); !holdsMemory() {
			t.Error("the server maps no memory of its client")
		}
		check(t, client.Process.Kill())
		if server.await(server.stderr, fmt.Sprintf("process %d has left", client.Process.Pid)); holdsMemory() {
			t.Errorf("%s: the server still maps the client's memory", name)
		}
		descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", server.Process.Pid))
		for _, fd := range descriptors {
			if target, _ := os.Readlink(fd); strings.Contains(target, "memfd") {
				t.Errorf("%s: the server still has %s", name, target)
			}
		}
	}
	heddle(t, "--connect", socket, program, "plain").exits(0)
}

func TestOnlyItsOwnerCanOpenTheSocket(t *testing.T) {
	t.Parallel()
	socket := filepath.Join(t.TempDir(), strings.Repeat("a long name ", 12), "gpu.sock")
	check(t, os.Mkdir(filepath.Dir(socket), 0o777))
	server := startHeddle(t, "serve", socket)
	server.await(server.stderr, "serving")
	if info, err := os.Stat(socket); err != nil || info.Mode() != os.ModeSocket|0o600 {
		t.Errorf("the socket is %v, %v", info.Mode(), err)
	}
	execute(t, heddlePath(t), "serve", socket).exits(125).says("another server is listening")
	heddle(t, "--connect", socket, recordedProgram(t), "plain").passes()

	precious := writeProgram(t, filepath.Join(t.TempDir(), "notes"), []byte("keep me"))
	if execute(t, heddlePath(t), "serve", precious).exits(125).says("no socket"); string(readFile(t, precious)) != "keep me" {
		t.Error("a file was lost")
	}
	heddle(t, "--connect", socket, "--gpu", "v100", "true").exits(125).says("--gpu does not go with --connect")
}

func TestThePythonClient(t *testing.T) {
	t.Parallel()
	generated := t.TempDir()
	execute(t, "protoc", "-I", inRoot("proto"), "--python_out", generated, "heddle.proto").passes()
	_, socket := serve(t, "--gpu", "a100")
	execute(t, "env", "PYTHONPATH="+generated, "/usr/bin/python3", inRoot("examples", "client.py"), socket).
		passes().prints("a100 0 1 4 9 16 25 36 49\n")
}

func TestFlagsThatChooseADeviceOverrideAServerInTheEnvironment(t *testing.T) {
	t.Parallel()
	absent := "HEDDLE_CONNECT=" + filepath.Join(t.TempDir(), "gpu.sock")
	execute(t, "env", absent, heddlePath(t), "run", "--gpu", "v100", "--", recordedProgram(t), "plain").passes()
}
