//go:build e2e

package docker

import (
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

const daemonJSON = "/etc/docker/daemon.json"

// TestInstall has a dockerd that runs its own containerd, and is never restarted.
func TestInstall(t *testing.T) {
	t.Parallel()
	b := harness.New(t, harness.Options{NoContainerd: true})
	b.Host(t, `rm -rf /etc/docker /etc/containerd; mkdir /var/lib/download; cp -r "$@" /var/lib/download`, "sh",
		harness.Repo("bin/containerd-shim-bellglass-v1"), harness.Repo("bin/bellglass-probe"), harness.Tool("bin/runsc"), harness.Tool("bin/gvisor-bin"))
	dockerd, err := b.StartDocker(harness.OlderDocker, nil)
	assert.NoError(t, err)
	install := func() harness.Result {
		return b.Run("bellglass", "install", "--docker", "--from", "/var/lib/download", "--prefix", "/var/lib/prefix")
	}
	uninstall := func() harness.Result { return b.Run("bellglass", "uninstall", "--prefix", "/var/lib/prefix") }
	expectRuntime := func(want bool) {
		t.Helper()
		runtimes := dockerd.Command("info", "--format", "{{range $name, $_ := .Runtimes}}{{$name}} {{end}}").Run().OK(t)
		assert.Equal(t, "bellglass among "+runtimes, strings.Contains(runtimes, "bellglass"), want)
	}

	b.Run("bellglass", "verify", "--docker").Fails(t, "bellglass install --docker")
	assert.Contains(t, install().OK(t), "create "+daemonJSON)
	assert.Contains(t, install().OK(t), "Nothing to change")
	assert.Contains(t, b.Run("bellglass", "doctor").OK(t), "overlay2; a container starts")
	assert.Contains(t, b.Run("bellglass", "verify", "--docker").OK(t), "controls hold")
	b.Run("bellglass", "verify", "--docker", "--runtime", "runc").Fails(t, "controls are broken")
	dockerd.Command("images", "--quiet").Run().Prints(t, "")
	uninstall().OK(t)
	expectRuntime(false)
	b.Run("test", "-e", "/etc/docker").Exits(t, 1)

	const saved = "\ufeff{\r\n\t\"runtimes\": {\r\n\t\t\"other\": {\"path\": \"runc\"}\r\n\t}\r\n}"
	b.Write(t, daemonJSON, saved)
	install().OK(t)
	expectRuntime(true)
	uninstall().OK(t)
	expectRuntime(false)
	assert.Equal(t, "the restored file", b.Read(t, daemonJSON), saved)

	install().OK(t)
	edit := func(text, key string) string { return strings.Replace(text, "{", "{"+key+",", 1) }
	installed := b.Read(t, daemonJSON)
	b.Write(t, daemonJSON, edit(installed, `"default-runtime": "bellglass"`))
	uninstall().Fails(t, "remove default-runtime")
	b.Write(t, daemonJSON, edit(installed, `"debug": false`))
	uninstall().OK(t)
	assert.Equal(t, "the edited file", b.Read(t, daemonJSON), edit(saved, `"debug": false`))

	b.Write(t, daemonJSON, `{"no-such-key": 1}`)
	b.Run("bellglass", "install", "--docker", "--from", "/var/lib/download", "--prefix", "/var/lib/prefix", "--restart-timeout", "1s").Fails(t, "did not take up", "every change was undone")
	assert.Equal(t, "the refused file", b.Read(t, daemonJSON), `{"no-such-key": 1}`)
}
