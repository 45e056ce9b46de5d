//go:build e2e

package images

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/bellglass/bellglass/test/harness"
)

// daemon is shared, since the images' common layers are slow to import.
var daemon *harness.Daemon

func TestMain(m *testing.M) {
	var err error
	if daemon, err = harness.Start(harness.Options{Images: all}); err != nil {
		fmt.Println("--- FAIL:", err)
		os.Exit(1)
	}
	status := m.Run()
	if err := errors.Join(daemon.AwaitNoLeaks(), daemon.Stop()); err != nil {
		fmt.Println("--- FAIL: the shared daemon:", err)
		status = 1
	}
	os.Exit(status)
}

// A side is the shared daemon under one runtime.
type side struct{ harness.Bed }

// bothSides makes the test parallel, and runs it under runc and under bellglass.
func bothSides(t *testing.T, test func(*testing.T, side)) {
	t.Parallel()
	t.Run("runc", func(t *testing.T) { test(t, side{daemon.Bed().Runc()}) })
	t.Run("bellglass", func(t *testing.T) { test(t, side{daemon.Bed()}) })
}

// flags adds what only the control needs: a sandbox has no network by itself.
func (s side) flags(flags ...string) []string {
	if s.Runtime == harness.Runc {
		return append([]string{"--network=none"}, flags...)
	}
	return flags
}

// run runs a script under nerdctl, after the image's entrypoint.
func (s side) run(image harness.Image, script string, flags ...string) harness.Result {
	return s.NerdctlRun(slices.Concat(s.flags(flags...), []string{image.Name, "sh", "-ec", script})...)
}

// volume makes a named volume for one test.
func (s side) volume(t *testing.T) (name string) {
	t.Helper()
	name = s.Nerdctl("volume", "create").OK(t)
	t.Cleanup(func() { s.Nerdctl("volume", "rm", name).OK(t) })
	return name
}

// kept reads a file of a volume on the host.
func (s side) kept(t *testing.T, volume, file string) string {
	t.Helper()
	return s.Read(t, s.Nerdctl("volume", "inspect", "--format={{.Mountpoint}}", volume).OK(t)+"/"+file)
}
