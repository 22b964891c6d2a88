package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const answer = "0 0 42\n"

func TestHosts(t *testing.T) {
	eachBuild(t, func(t *testing.T, b build, engine string) {
		object := b.compile(t, testdata("hosts.cu"))
		run := func(t *testing.T, name string, link ...string) result {
			// An empty cache makes the native engine run clang from this host.
			return heddle(t, "--engine", engine, "env", "XDG_CACHE_HOME="+t.TempDir(), b.link(t, append(link, object)...), name)
		}
		for _, name := range []string{
			"rounding_mode", "blocked_signal", "handler_with_a_large_frame", "one_shot_handler", "ignored_broken_pipe",
			"ignored_children", "no_children", "open_file_limit", "fork", "core_is_loaded_at_first_use",
			"no_files_left", "removed_signal_stack", "own_signal_stack_removed_before_exit",
		} {
			t.Run(name, func(t *testing.T) { run(t, name).passes() })
		}
		t.Run("signal_handlers", func(t *testing.T) { run(t, "signal_handlers").exits(0).says("illegal address") })
		t.Run("print_order", func(t *testing.T) { run(t, "print_order").passes().prints("host 1\nhost 2\ndevice 3\nhost 4\n") })
		t.Run("exit", func(t *testing.T) { run(t, "exit_with_work_queued").passes().prints("device 1\ndevice 2\n") })
		t.Run("exit_with_a_stuck_kernel", func(t *testing.T) {
			run(t, "exit_with_a_stuck_kernel").exits(5).says("ended before its work did: kernel wait_for_flag")
		})
		t.Run("exit_from_a_callback", func(t *testing.T) { run(t, "exit_from_a_callback").exits(7).says() })
		t.Run("fast_math", func(t *testing.T) { run(t, "fast_math", "-Xcompiler", "-ffast-math").passes() })
		t.Run("not_position_independent", func(t *testing.T) { run(t, "compute", "-Xcompiler", "-no-pie").passes() })
		t.Run("address_sanitizer", func(t *testing.T) {
			run(t, "signal_handlers", "-Xcompiler", "-fsanitize=address").exits(0).says("illegal address")
			sanitized := b.link(t, "-Xcompiler", "-fsanitize=address", object)
			heddle(t, "env", "XDG_CACHE_HOME="+t.TempDir(), sanitized, "exit_while_compiling").passes()
			run(t, "handler_with_a_large_frame", "-Xcompiler", "-fsanitize=address").passes()
		})
	})
}

func TestResourceLimits(t *testing.T) {
	t.Parallel()
	program := static12.program(t, "answer.cu")
	under := func(limit string) result {
		return heddle(t, "--engine", "native", "env", "XDG_CACHE_HOME="+t.TempDir(), "sh", "-c", "ulimit "+limit+`; "$0"`, program)
	}
	under("-f 0").passes().prints(answer)
	under("-v 4000000").passes().prints(answer)
	under("-v 1000000").exits(0).prints("3 3 0\n").says("raise ulimit -v")
}

func TestLibraryWithMuchThreadLocalStorage(t *testing.T) {
	t.Parallel()
	library := produce(t, "cc", "-shared", "-fPIC", "-DLIBRARY", testdata("storage.c"))
	program := produce(t, "cc", testdata("storage.c"), library)
	inherited := heddle(t, "printenv", "GLIBC_TUNABLES").passes().stdout
	heddle(t, program, "an argument").passes().prints("7 an argument " + inherited)
}

func TestSharedRuntimeWinsOverSearchPaths(t *testing.T) {
	t.Parallel()
	for _, b := range []build{shared12, shared13} {
		for _, tags := range []string{"--enable-new-dtags", "--disable-new-dtags"} { // RUNPATH, RPATH
			program := b.link(t, b.compile(t, testdata("answer.cu")), "-Xlinker", tags+",-rpath,"+b.file(t, "lib"))
			heddle(t, "env", "LD_LIBRARY_PATH="+b.file(t, "lib"), program).passes().prints(answer)
			// This name does not tell the version, so NVIDIA's library is loaded, and patched.
			heddle(t, "env", "LD_PRELOAD="+b.file(t, "lib/libcudart.so"), program).passes().prints(answer)
		}
	}
}

func TestLibraries(t *testing.T) {
	t.Parallel()
	var libraries []string
	for _, b := range builds {
		libraries = append(libraries, b.link(t, "-shared", b.compile(t, testdata("answer.cu"), "-DLIBRARY", "-Xcompiler", "-fPIC")))
	}
	loader := produce(t, "cc", testdata("loader.c"), "-ldl")
	for i, library := range libraries {
		t.Run(builds[i].String(), func(t *testing.T) {
			heddle(t, loader, library, library).passes().prints(answer + answer)
			heddle(t, produce(t, "cc", testdata("loader.c"), "-Wl,--no-as-needed", library, "-ldl", "-Wl,--allow-shlib-undefined")).
				passes().prints(answer)
		})
	}
	t.Run("together", func(t *testing.T) {
		heddle(t, append([]string{loader}, libraries...)...).passes().prints(strings.Repeat(answer, len(libraries)))
	})
	t.Run("found by the caller's RUNPATH", func(t *testing.T) {
		program := produce(t, "cc", testdata("loader.c"), "-ldl", "-Wl,--enable-new-dtags,-rpath,"+filepath.Dir(libraries[0]))
		heddle(t, program, filepath.Base(libraries[0])).passes().prints(answer)
	})
}

func TestShortFunctionInAProgramWithNoKernels(t *testing.T) {
	t.Parallel()
	program := produce(t, "cc", testdata("short.c"), static13.file(t, "lib/libcudart_static.a"), "-lstdc++", "-ldl", "-lrt", "-pthread")
	heddle(t, program).exits(0).prints("801 1\n").says("__cudaGetProcAddress is not supported")
}

func TestRelocatableDeviceCode(t *testing.T) {
	eachBuild(t, func(t *testing.T, b build, engine string) {
		caller := b.compile(t, testdata("separate.cu"), "-rdc=true")
		callee := b.compile(t, testdata("separate_callee.cu"), "-rdc=true")
		heddle(t, "--engine", engine, b.link(t, caller, callee)).passes().prints("42\n52\n")
	})
}

func TestStripped(t *testing.T) {
	t.Parallel()
	stripped := func(b build) string { return b.link(t, b.compile(t, testdata("answer.cu")), "-Xlinker", "-s") }
	heddle(t, stripped(shared13)).passes().prints(answer)
	// What the program does next is up to NVIDIA's runtime.
	if r := heddle(t, stripped(static13)); strings.Count(r.stderr, "leave it unstripped, or link it with -cudart shared\n") != 1 {
		t.Errorf("stderr is %q", r.stderr)
	}
}

func TestAwkwardPaths(t *testing.T) {
	t.Parallel()
	folder := filepath.Join(t.TempDir(), "it's a $folder")
	command := writeProgram(t, filepath.Join(folder, "bin", "heddle"), readFile(t, heddlePath(t)))
	check(t, os.CopyFS(filepath.Join(folder, "lib"), os.DirFS(inRoot("lib"))))
	for _, b := range []build{static12, shared13} {
		program := writeProgram(t, filepath.Join(folder, fmt.Sprint("my ", b)), readFile(t, b.program(t, "answer.cu")))
		execute(t, command, "run", "--", "sh", "-c", `"$0" && "$0"`, program).passes().prints(answer + answer)
		execute(t, "sh", "-c", `eval "$("$0" env)" && "$1"`, command, program).passes().prints(answer)
	}
}

func TestOtherProgramsLoadOnlyTheAuditor(t *testing.T) {
	t.Parallel()
	maps := heddle(t, "sh", "-c", "cat /proc/self/maps").passes().stdout
	if n := strings.Count(maps, "/lib/heddle/"); n == 0 || n != strings.Count(maps, "/libheddle-audit.so") {
		t.Errorf("cat has mapped:\n%s", maps)
	}
}
