package sweep

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/heddle-gpu/heddle/internal/api/settings"
	"github.com/heddle-gpu/heddle/internal/timing/results"
)

// workload is a Workload that has been checked, with absolute paths.
type workload struct {
	Workload
	// Setup has a digest of each thing but files that its results depend on, under the words for that thing.
	Setup map[string]string
}

const anyVariable = "a variable"

// sessionVariables differ from one login, terminal or batch job to the next, and say nothing about a workload.
var sessionVariables = []string{
	"_", "PWD", "OLDPWD", "SHLVL", "PS1", "PROMPT_COMMAND", "LS_COLORS", "LINES", "COLUMNS", "TERM", "TERMCAP", "TERM_*", "COLORTERM",
	"DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "WINDOWID", "WINDOW", "STY", "TMUX", "TMUX_PANE", "GPG_TTY", "HOSTNAME", "MOTD_SHOWN",
	"SSH_*", "KRB5CCNAME", "XDG_SESSION_*", "XDG_VTNR", "DBUS_SESSION_BUS_ADDRESS", "INVOCATION_ID", "JOURNAL_STREAM", "SYSTEMD_EXEC_PID",
	"VSCODE_*", "GNOME_TERMINAL_*", "KONSOLE_*", "KITTY_*", "ITERM_*", "WT_SESSION", "WSL_INTEROP",
	"SLURM_*", "SLURMD_*", "SBATCH_*", "SQUEUE_*", "MAKEFLAGS", "MFLAGS", "MAKELEVEL", "MAKE_TERM*",
	settings.GPUVariable, // the model itself counts
}

func prepare(given Workload, host Host) (w workload, err error) {
	w.Workload = given
	if len(w.Command) == 0 || w.Command[0] == "" {
		return w, errors.New(`a workload has no command: give one, as in command = ["./app", "1024"]`)
	}
	w.Name = cmp.Or(w.Name, filepath.Base(w.Command[0]))
	if err := w.check(host.Environment); err != nil {
		return w, fmt.Errorf("workload %s: %w", w.Name, err)
	}
	w.Setup = map[string]string{
		"Heddle":               digest(host.Heddle, host.Version), // its bytes are among the files
		"the command":          digest(w.Command),
		"the working folder":   digest(w.Dir),
		"the standard input":   digest(w.Stdin),
		"an option of the run": digest(w.simFlags(0), w.Devices),
	}
	// Results are passed around, and a password could be guessed from a digest of its own. One byte of that can only
	// name the variable that has changed.
	var counted []string
	for _, variable := range w.environment(host.Environment) {
		name, value, _ := strings.Cut(variable, "=")
		if !slices.ContainsFunc(sessionVariables, func(pattern string) bool { ok, _ := path.Match(pattern, name); return ok }) || w.Env[name] != "" {
			w.Setup["the variable "+name], counted = digest(value)[:2], append(counted, variable)
		}
	}
	w.Setup[anyVariable] = digest(counted)
	return w, nil
}

// difference returns the words for a thing in which an earlier Setup differs, or nothing.
func (w *workload) difference(earlier map[string]string) (words string) {
	for _, thing := range slices.Concat(slices.Sorted(maps.Keys(w.Setup)), slices.Sorted(maps.Keys(earlier))) {
		if w.Setup[thing] != earlier[thing] {
			if words = thing; thing != anyVariable {
				break
			}
		}
	}
	return words
}

func (w *workload) check(environment []string) (err error) {
	if w.MaxCycles < 0 || w.MaxInstructions < 0 {
		return errors.New("a limit cannot be negative")
	}
	if _, err := results.ParseSelection(w.Kernels); err != nil {
		return err
	}
	if w.Dir, err = realPath(w.Dir); err != nil {
		return err
	}
	if info, err := os.Stat(w.Dir); err != nil || !info.IsDir() {
		return fmt.Errorf("%s is not a folder", w.Dir)
	}
	if w.Stdin != "" {
		if w.Stdin, err = filepath.Abs(w.Stdin); err != nil {
			return err
		}
		if info, err := os.Stat(w.Stdin); err != nil || !info.Mode().IsRegular() {
			return cmp.Or(err, fmt.Errorf("%s is not a plain file", w.Stdin))
		}
	}
	for _, argument := range w.Command {
		if namesDescriptor(argument) {
			return fmt.Errorf("%s, as from <(COMMAND), can be read only once, and a sweep runs the program many times: give it a file", argument)
		}
	}
	for name := range w.Env {
		if name == "" || strings.Contains(name, "=") {
			return fmt.Errorf("%q cannot name a variable", name)
		}
	}
	if strings.Contains(strings.Join(slices.Concat(w.Command, w.Kernels, w.environment(nil)), ""), "\x00") {
		return errors.New("an argument or a variable cannot hold a zero byte")
	}
	variables := w.variables(environment)
	if w.Devices != 0 {
		variables[settings.DevicesVariable] = fmt.Sprint(w.Devices)
	}
	if _, err := settings.Read(func(name string) (string, bool) { value, ok := variables[name]; return value, ok }); err != nil {
		return err
	}
	return w.findProgram(variables["PATH"])
}

// namesDescriptor reports whether an argument ends with the path of an open file other than the standard three.
func namesDescriptor(argument string) bool {
	folder, name := path.Split(argument)
	number, err := strconv.Atoi(name)
	return err == nil && number > 2 && (strings.HasSuffix(folder, "/dev/fd/") || strings.HasSuffix(folder, "/proc/self/fd/"))
}

func realPath(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

// findProgram looks for the program from the workload's folder, and on its own PATH.
func (w *workload) findProgram(search string) error {
	name := w.Command[0]
	if strings.Contains(name, "/") {
		if _, err := exec.LookPath(within(w.Dir, name)); err != nil {
			return fmt.Errorf("cannot run %s: %w", name, errors.Unwrap(err))
		}
		return nil
	}
	for _, folder := range filepath.SplitList(search) {
		if _, err := exec.LookPath(within(w.Dir, filepath.Join(folder, name))); err == nil {
			return nil
		}
	}
	if _, err := os.Stat(within(w.Dir, name)); err == nil {
		return fmt.Errorf("cannot run %s: it is not on PATH; try ./%[1]s, or --file for a file of workloads", name)
	}
	return fmt.Errorf("cannot run %s: it is not on PATH", name)
}

func (w *workload) variables(environment []string) map[string]string {
	all := map[string]string{}
	for _, variable := range environment {
		name, value, _ := strings.Cut(variable, "=")
		all[name] = value
	}
	maps.Copy(all, w.Env)
	all["PWD"] = w.Dir
	return all
}

// environment returns the program's, given the sweep's.
func (w *workload) environment(inherited []string) (all []string) {
	for name, value := range w.variables(inherited) {
		all = append(all, name+"="+value)
	}
	slices.Sort(all)
	return all
}

// simFlags returns the options of heddle sim that choose what is simulated.
func (w *workload) simFlags(maxCycles int64) []string {
	flags := []string{fmt.Sprint("--max-cycles=", cmp.Or(w.MaxCycles, maxCycles)), fmt.Sprint("--max-instructions=", w.MaxInstructions), "--ptxas=" + w.Ptxas}
	for _, kernels := range w.Kernels {
		flags = append(flags, "--kernels="+kernels)
	}
	return flags
}

// runFlags returns the options that heddle run takes too.
func (w *workload) runFlags() []string {
	flags := []string{fmt.Sprint("--timeout=", w.Timeout)}
	if w.Devices != 0 {
		flags = append(flags, fmt.Sprint("--devices=", w.Devices))
	}
	return flags
}
