package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heddle-gpu/heddle/internal/api/settings"
	"github.com/heddle-gpu/heddle/internal/gpu"
)

func addDeviceFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.String("engine", "auto", "`auto` starts a kernel in the interpreter and compiles it once that pays;\nnative compiles before the first launch; interp never compiles")
	flags.String("gpu", gpu.Default, "the `model` that the program sees: "+strings.Join(gpu.Names(), ", "))
	flags.Int("devices", 1, "the `number` of GPUs that the program sees")
	flags.BoolP("verbose", "v", false, "say on stderr which engine ran each kernel, and why")
}

// variables returns what to set for a program to run under Heddle. A flag that was not given leaves its variable alone.
func variables(cmd *cobra.Command) (map[string]string, error) {
	folder, err := libraryFolder()
	if err != nil {
		return nil, err
	}
	others := slices.DeleteFunc(strings.Split(os.Getenv("LD_AUDIT"), ":"), func(path string) bool {
		return path == "" || filepath.Base(path) == auditLibrary
	})
	set := clientVariables()
	set["LD_AUDIT"] = strings.Join(append(others, filepath.Join(folder, auditLibrary)), ":")
	set["OCL_ICD_VENDORS"] = filepath.Join(folder, "vendors") // Heddle is then the only OpenCL platform
	if os.Getenv("OCL_ICD_FILENAMES") != "" {
		set["OCL_ICD_FILENAMES"] = ""
	}

	// An auditor makes glibc size static TLS before it has seen the program's libraries. This much serves most
	// programs, and still lets a thread have the least stack; the auditor finds room for the rest.
	const spareTLS = "glibc.rtld.optional_static_tls="
	if tunables := os.Getenv("GLIBC_TUNABLES"); !strings.Contains(tunables, spareTLS) {
		set["GLIBC_TUNABLES"] = strings.TrimPrefix(tunables+":"+spareTLS+"2048", ":")
	}
	own, err := deviceVariables(cmd)
	maps.Copy(set, own)
	return set, err
}

// lookupIn returns os.LookupEnv as it will be once some variables are set.
func lookupIn(set map[string]string) func(string) (string, bool) {
	return func(name string) (string, bool) {
		if value, ok := set[name]; ok {
			return value, true
		}
		return os.LookupEnv(name)
	}
}

// deviceVariables returns those that stand for the flags of addDeviceFlags.
func deviceVariables(cmd *cobra.Command) (map[string]string, error) {
	set := map[string]string{}
	for flag, name := range map[string]string{
		"engine": settings.EngineVariable, "gpu": settings.GPUVariable,
		"devices": settings.DevicesVariable, "verbose": settings.VerboseVariable,
	} {
		if f := cmd.Flags().Lookup(flag); f.Changed {
			set[name] = f.Value.String()
		}
	}
	s, err := settings.Read(lookupIn(set))
	if err == nil && s.GPU != "" {
		_, err = gpu.Load(s.GPU)
	}
	if err == nil && gpu.IsFile(s.GPU) { // the program may change its directory
		set[settings.GPUVariable], err = filepath.Abs(s.GPU)
	}
	return set, err
}

func envCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "env",
		Short: "Print the variables that run sets",
		Long: `Print the environment variables that run sets, as shell commands.
A program that has them runs under Heddle, which suits debuggers, editors and CI jobs.`,
		Example: `  eval "$(heddle env --gpu a100)"
  ./app`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			set, err := variables(cmd)
			if err != nil {
				return err
			}
			for _, name := range slices.Sorted(maps.Keys(set)) {
				if _, err := fmt.Printf("export %s=%s\n", name, shellQuote(set[name])); err != nil {
					return err
				}
			}
			return nil
		},
	}
	addDeviceFlags(cmd)
	return cmd
}
