package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/heddle-gpu/heddle/internal/native"
)

func doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Say what is installed, and what is missing",
		Long: `Check Heddle's libraries, the native engine's compiler and cache, and the CUDA compiler.
The exit status is 1 if programs cannot run at all.`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
			report := func(name, found string, err error) {
				if err != nil {
					fmt.Fprintf(table, "%s\tmissing\t%s\n", name, strings.ReplaceAll(err.Error(), "\n", "\n\t\t"))
				} else {
					fmt.Fprintf(table, "%s\tok\t%s\n", name, found)
				}
			}
			report("heddle", fmt.Sprintf("%s, on %d %s cores", version(), runtime.GOMAXPROCS(0), runtime.GOARCH), nil)
			folder, broken := checkLibraries()
			report("libraries", folder, broken)

			toolchain, err := native.NewCompiler(native.Options{}).Toolchain()
			if err != nil {
				err = fmt.Errorf("%w; kernels run in the slower interpreter", err)
			}
			report("native engine", fmt.Sprintf("%s, with clang %d at %s", toolchain.Target, toolchain.ClangVersion, toolchain.Clang), err)
			report("code cache", toolchain.CacheDir, checkWritable(toolchain.CacheDir))

			nvcc, err := exec.LookPath("nvcc")
			if err != nil {
				err = errors.New("not on PATH; it is needed to build CUDA programs, not to run them")
			}
			report("nvcc", nvcc, err)
			if err := table.Flush(); err != nil || broken == nil {
				return err
			}
			return exitError{status: 1}
		},
	}
}

func checkLibraries() (string, error) {
	folder, err := libraryFolder()
	for _, name := range []string{"libheddle.so", "libheddle-shim.so", "libcudart.so.12", "libcudart.so.13", "libcuda.so.1", "libheddle-opencl.so", "vendors/heddle.icd"} {
		if err == nil {
			_, err = os.Stat(filepath.Join(folder, name))
		}
	}
	return folder, err
}

func checkWritable(folder string) error {
	if folder == "" {
		return errors.New("set XDG_CACHE_HOME or HOME, or else each run compiles its kernels again")
	}
	err := os.MkdirAll(folder, 0o700)
	if err == nil {
		var probe *os.File
		if probe, err = os.CreateTemp(folder, "probe"); err == nil {
			return errors.Join(probe.Close(), os.Remove(probe.Name()))
		}
	}
	return fmt.Errorf("%w; each run compiles its kernels again", err)
}
