package clang

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

var shell = Clang{Path: "/bin/sh"}

func TestRunPassesOnStreamsAndFailure(t *testing.T) {
	input := strings.Repeat("more than a socket holds ", 1<<16)
	output, messages, err := shell.Run(t.Context(), input, "-c", "cat; echo why >&2; exit 3")
	if string(output) != input || messages != "why\n" || err == nil || err.Error() != "exit status 3" {
		t.Errorf("got %d bytes, %q and %v", len(output), messages, err)
	}
	if _, _, err := shell.Run(t.Context(), input, "-c", "exit 0"); err != nil {
		t.Errorf("with its input unread: %v", err)
	}
}

func TestCancelEndsARun(t *testing.T) {
	started := filepath.Join(t.TempDir(), "started")
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		for _, err := os.Stat(started); err != nil && ctx.Err() == nil; _, err = os.Stat(started) {
			time.Sleep(time.Millisecond)
		}
	}()
	if _, _, err := shell.Run(ctx, "", "-c", `: > "$0"; exec sleep 1000`, started); err == nil {
		t.Error("it succeeded")
	}
}

func TestAKilledRunHasNoOutput(t *testing.T) {
	output, _, err := shell.Run(t.Context(), "", "-c", "echo half of it; kill -KILL $$")
	if output != nil || err == nil || err.Error() != "signal: killed" {
		t.Errorf("got %q and %v", output, err)
	}
}
