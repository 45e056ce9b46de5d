//go:build e2e

package agents

import (
	"syscall"
	"testing"

	"github.com/bellglass/bellglass/test/harness"
)

func TestE2BInside(t *testing.T) {
	t.Parallel()
	s := serveE2B(t, "--template", "small="+harness.BusyboxImage, harness.DebianImage)
	t.Run("Commands", func(t *testing.T) { s.run(t, "envd-commands.mjs", "base", "small") })
	t.Run("Files", func(t *testing.T) { s.run(t, "envd-files.mjs", "base") })
	t.Run("Wire", func(t *testing.T) { s.run(t, "envd-wire.mjs", "base") })
}

func TestE2BCommandsOutlastAPauseAndTheServer(t *testing.T) {
	t.Parallel()
	s := serveE2B(t, harness.DebianImage)
	left := s.run(t, "envd-survival.mjs", "leave", "base")
	s.stop(syscall.SIGKILL)
	s.start(t)
	s.run(t, "envd-survival.mjs", "find", left)
}
