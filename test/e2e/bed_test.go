//go:build e2e

package e2e

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

const (
	busybox    = harness.BusyboxImage
	configPath = "/etc/bellglass/config.toml"
)

// A bed is one test's containerd, and the runtime that its containers get.
type bed struct {
	*harness.Daemon
	runtime string
}

// files maps paths inside a bed to their content.
type files = map[string]string

// newBed makes the test parallel and starts a daemon with the busybox image.
// Whatever a container leaves behind fails the test.
func newBed(t *testing.T, written files, images ...harness.Image) bed {
	t.Helper()
	return newBedWith(t, harness.Options{Files: written, Images: images})
}

func newBedWith(t *testing.T, options harness.Options) bed {
	t.Helper()
	t.Parallel()
	options.Images = append(options.Images, harness.Busybox())
	// Another runtime tells a fault in a test from a fault in the shim.
	return bed{harness.New(t, options), cmp.Or(os.Getenv("BELLGLASS_TEST_RUNTIME"), harness.Bellglass)}
}

// defaultProfile makes a custom profile the default. The body follows its
// version and extends lines.
func defaultProfile(extends, body string) files {
	return files{
		configPath:                            "version = 1\ndefault_profile = \"custom\"\n",
		"/etc/bellglass/profiles/custom.toml": fmt.Sprintf("version = 1\nextends = %q\n%s\n", extends, body),
	}
}

// profile is the flag of nerdctl and ctr that picks a profile.
func profile(name string) string { return "--annotation=io.bellglass.profile=" + name }

// runc is the same bed without bellglass: the control group.
func (b bed) runc() bed { return bed{b.Daemon, harness.Runc} }

// nerdctl prepares a nerdctl run or create.
func (b bed) nerdctl(verb string, args ...string) *harness.Command {
	return b.Command("nerdctl", slices.Concat([]string{verb, "--pull=never", "--runtime", b.runtime}, args)...)
}

// run is nerdctl run --rm.
func (b bed) run(args ...string) harness.Result {
	return b.nerdctl("run", append([]string{"--rm"}, args...)...).Run()
}

// sh runs a script in the busybox image, stopping at its first failure.
func (b bed) sh(script string, flags ...string) harness.Result {
	return b.run(append(flags, busybox, "sh", "-ec", script)...)
}

// ctrRun is ctr run --rm.
func (b bed) ctrRun(args ...string) harness.Result {
	return b.Ctr(append([]string{"run", "--rm", "--runtime", b.runtime}, args...)...)
}

// detach starts a container that is removed when the test ends, and returns its ID.
func (b bed) detach(t *testing.T, args ...string) string {
	t.Helper()
	id := b.nerdctl("run", append([]string{"--detach"}, args...)...).Run().OK(t)
	t.Cleanup(func() {
		if b.Nerdctl("container", "inspect", id).Status == 0 {
			b.Nerdctl("rm", "--force", "--volumes", id).OK(t)
		}
	})
	return id
}

// idle starts a busybox container that waits for execs.
func (b bed) idle(t *testing.T, flags ...string) string {
	t.Helper()
	return b.detach(t, append(flags, busybox, "sleep", "3600")...)
}

func (b bed) exec(id string, args ...string) harness.Result {
	return b.Nerdctl(append([]string{"exec", id}, args...)...)
}

// inspect returns one field of a container, such as "State.Pid".
func (b bed) inspect(t *testing.T, id, field string) string {
	t.Helper()
	return b.Nerdctl("container", "inspect", "--format", "{{."+field+"}}", id).OK(t)
}

func (b bed) awaitStatus(t *testing.T, id, want string) {
	t.Helper()
	harness.Eventually(t, func() error { return assert.Mismatch("status", b.inspect(t, id, "State.Status"), want) })
}

// host runs a script on the host's side, inside the bed.
func (b bed) host(t *testing.T, script string) string {
	t.Helper()
	return b.Run("sh", "-ec", script).OK(t)
}

// nothingLeft stops the test if any trace of a container remains.
func (b bed) nothingLeft(t *testing.T) {
	t.Helper()
	assert.NoError(t, b.AwaitNoLeaks())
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
