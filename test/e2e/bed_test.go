//go:build e2e

package e2e

import (
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

const (
	busybox    = harness.BusyboxImage
	configPath = harness.ConfigPath
)

// files maps paths inside a bed to their content.
type files = map[string]string

// newBed makes the test parallel and starts a daemon with the busybox image.
// Whatever a container leaves behind fails the test.
func newBed(t *testing.T, written files, images ...harness.Image) harness.Bed {
	t.Helper()
	return newBedWith(t, harness.Options{Files: written, Images: images})
}

func newBedWith(t *testing.T, options harness.Options) harness.Bed {
	t.Helper()
	t.Parallel()
	options.Images = append(options.Images, harness.Busybox())
	return harness.New(t, options)
}

// start starts a command, which is killed at the test's end if it still runs.
func start(t *testing.T, command *harness.Command) *harness.Command {
	t.Helper()
	assert.NoError(t, command.Start())
	t.Cleanup(func() {
		if command.ProcessState == nil {
			_ = command.Process.Kill()
			command.Wait()
		}
	})
	return command
}

func awaitOutput(t *testing.T, output func() string, phrase string) {
	t.Helper()
	harness.Eventually(t, func() error { return assert.Missing(output(), phrase) })
}
