package harness

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
)

// ConfigPath is where bellglass reads its config inside a daemon's namespaces.
const ConfigPath = "/etc/bellglass/config.toml"

// Profile is the flag of nerdctl and ctr that picks a profile.
func Profile(name string) string { return "--annotation=io.bellglass.profile=" + name }

// DefaultProfile returns the files that make a custom profile the default. The
// body follows its version and extends lines.
func DefaultProfile(extends, body string) map[string]string {
	return map[string]string{
		ConfigPath:                            "version = 1\ndefault_profile = \"custom\"\n",
		"/etc/bellglass/profiles/custom.toml": fmt.Sprintf("version = 1\nextends = %q\n%s\n", extends, body),
	}
}

// A Bed is a daemon as a test uses it: by one user, and with one runtime for
// its containers. Copies share the daemon.
type Bed struct {
	*Daemon
	Runtime string
	wrapper []string
}

// Bed uses the daemon as root, under bellglass. BELLGLASS_TEST_RUNTIME names
// another runtime, which tells a fault in a test from a fault in the shim.
func (d *Daemon) Bed() Bed {
	return Bed{Daemon: d, Runtime: cmp.Or(os.Getenv("BELLGLASS_TEST_RUNTIME"), Bellglass)}
}

// Runc is the same bed without bellglass: the control group.
func (b Bed) Runc() Bed {
	b.Runtime = Runc
	return b
}

// Through is the same bed, with a command such as setpriv before each of its own.
func (b Bed) Through(wrapper ...string) Bed {
	b.wrapper = wrapper
	return b
}

// Command prepares a command.
func (b Bed) Command(name string, args ...string) *Command {
	line := slices.Concat(b.wrapper, []string{name}, args)
	return b.Daemon.Command(line[0], line[1:]...)
}

// Run runs a command to its end.
func (b Bed) Run(name string, args ...string) Result { return b.Command(name, args...).Run() }

// Ctr runs ctr.
func (b Bed) Ctr(args ...string) Result { return b.Run("ctr", args...) }

// Nerdctl runs nerdctl.
func (b Bed) Nerdctl(args ...string) Result { return b.Run("nerdctl", args...) }

// Script runs a script on the host's side, stopping at its first failure. The
// arguments begin at $0.
func (b Bed) Script(script string, args ...string) Result {
	return b.Run("bash", append([]string{"-ec", script}, args...)...)
}

// Host is a Script that must succeed. It returns the trimmed output.
func (b Bed) Host(t testing.TB, script string, args ...string) string {
	t.Helper()
	return b.Script(script, args...).OK(t)
}

// Read returns the text of a file on the host's side.
func (b Bed) Read(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(b.Path(path))
	assert.NoError(t, err)
	return string(text)
}

// Write is WriteFile, which must succeed.
func (b Bed) Write(t testing.TB, path, content string) {
	t.Helper()
	assert.NoError(t, b.WriteFile(path, content))
}

// Load imports images with nerdctl, which finds a rootless containerd too.
func (b Bed) Load(t testing.TB, images ...Image) {
	t.Helper()
	var archive bytes.Buffer
	assert.NoError(t, WriteArchive(&archive, images...))
	load := b.Command("nerdctl", "load")
	load.Stdin = &archive
	load.Run().OK(t)
}

// Container prepares a nerdctl run or create.
func (b Bed) Container(verb string, args ...string) *Command {
	return b.Command("nerdctl", slices.Concat([]string{verb, "--pull=never", "--runtime", b.Runtime}, args)...)
}

// NerdctlRun is nerdctl run --rm.
func (b Bed) NerdctlRun(args ...string) Result {
	return b.Container("run", append([]string{"--rm"}, args...)...).Run()
}

// CtrRun is ctr run --rm.
func (b Bed) CtrRun(args ...string) Result {
	return b.Ctr(append([]string{"run", "--rm", "--runtime", b.Runtime}, args...)...)
}

// Sh runs a script in the busybox image, stopping at its first failure.
func (b Bed) Sh(script string, flags ...string) Result {
	return b.NerdctlRun(slices.Concat(flags, []string{BusyboxImage, "sh", "-ec", script})...)
}

// Detach starts a container that is removed when the test ends, and returns its ID.
func (b Bed) Detach(t testing.TB, args ...string) string {
	t.Helper()
	id := b.Container("run", append([]string{"--detach"}, args...)...).Run().OK(t)
	t.Cleanup(func() {
		if b.Nerdctl("container", "inspect", id).Status == 0 {
			b.Nerdctl("rm", "--force", "--volumes", id).OK(t)
		}
	})
	return id
}

// Idle starts a busybox container that waits for execs.
func (b Bed) Idle(t testing.TB, flags ...string) string {
	t.Helper()
	return b.Detach(t, slices.Concat(flags, []string{BusyboxImage, "sleep", "3600"})...)
}

// Exec is nerdctl exec.
func (b Bed) Exec(id string, args ...string) Result {
	return b.Nerdctl(append([]string{"exec", id}, args...)...)
}

// Inspect returns one field of a container, such as "State.Pid".
func (b Bed) Inspect(t testing.TB, id, field string) string {
	t.Helper()
	return b.Nerdctl("container", "inspect", "--format", "{{."+field+"}}", id).OK(t)
}

// AwaitStatus waits until a container is "running" or "exited", for example.
func (b Bed) AwaitStatus(t testing.TB, id, want string) {
	t.Helper()
	Eventually(t, func() error { return assert.Mismatch("status", b.Inspect(t, id, "State.Status"), want) })
}

// NothingLeft stops the test if any trace of a container remains.
func (b Bed) NothingLeft(t testing.TB) {
	t.Helper()
	assert.NoError(t, b.AwaitNoLeaks())
}
