package growth

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// What a quick refusal may take.
const quickBytes, quickSeconds = 512 << 20, 10

// capped runs a subtest in a child process, with so many bytes of memory and seconds of processor time.
func capped(t *testing.T, name string, bytes, seconds uint64, test func(*testing.T)) {
	const inChild = "HEDDLE_TEST_CAPPED"
	t.Run(name, func(t *testing.T) {
		if os.Getenv(inChild) == "" {
			child := exec.Command(os.Args[0], "-test.run", "^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
			child.Env = append(os.Environ(), inChild+"=1", "GOMAXPROCS=2")
			if output, err := child.CombinedOutput(); err != nil || !strings.Contains(string(output), inChild) {
				t.Fatalf("%v: %.2000s", err, output)
			}
			t.Log(child.ProcessState.UserTime() + child.ProcessState.SystemTime())
			return
		}
		for resource, most := range map[int]uint64{syscall.RLIMIT_DATA: bytes, syscall.RLIMIT_CPU: seconds} {
			if err := syscall.Setrlimit(resource, &syscall.Rlimit{Cur: most, Max: most}); err != nil {
				t.Fatal(err)
			}
		}
		test(t)
		_, _ = os.Stdout.WriteString(inChild) // a child that matched no test would pass too
	})
}
