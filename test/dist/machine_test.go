//go:build e2e

// Package dist installs bellglass in each way that the manual names, on a
// machine whose /usr, /etc and package database are private.
package dist

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

const (
	configPath = "/etc/containerd/config.toml"
	// No folder of the checkout is on it.
	systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
)

// CRI is on, so that install has a handler to add.
const containerdConfig = "# Edited on Windows.\r\nversion = 2\r\n" +
	"disabled_plugins = ['io.containerd.internal.v1.opt', 'io.containerd.nri.v1.nri']"

// The machine has containerd and nerdctl, and neither bellglass nor gVisor.
const prepare = `
mkdir /var/lib/upper /var/lib/work
mount -t overlay -o lowerdir=/usr,upperdir=/var/lib/upper,workdir=/var/lib/work overlay /usr
rm -rf /usr/lib/bellglass /usr/local/lib/bellglass /usr/bin/bellglass /usr/local/bin/bellglass
for folder in /usr/bin /usr/local/bin; do rm -f $folder/containerd-shim-bellglass-v1 $folder/runsc; done
for program in containerd containerd-shim-runc-v2 ctr nerdctl; do ln -sf "$0/$program" /usr/local/bin; done
`

func newMachine(t *testing.T) harness.Bed {
	t.Helper()
	t.Parallel()
	m := harness.New(t, harness.Options{NoContainerd: true, ContainerdConfig: containerdConfig, Env: []string{"PATH=" + systemPath}})
	m.Script(prepare, harness.Tool("bin")).OK(t)
	assert.NoError(t, m.WriteFile("/var/lib/dpkg/status", read(t, "/var/lib/dpkg/status")))
	m.Script("mkdir /var/lib/dpkg/info /var/lib/dpkg/updates").OK(t)
	assert.NoError(t, m.StartContainerd())
	assert.NoError(t, m.Import(harness.Busybox()))
	assert.NoError(t, m.SetBaseline())
	return m
}

// wantToWork does what a new user does after `bellglass install`.
func wantToWork(t *testing.T, m harness.Bed, version string) {
	t.Helper()
	assert.Contains(t, m.Read(t, configPath), "runtimes.bellglass")
	assert.Contains(t, m.Script("bellglass --version").OK(t), version)
	assert.Contains(t, m.Script("containerd-shim-bellglass-v1 -v").OK(t), version)
	m.Script("bellglass doctor").OK(t)
	m.Script("bellglass verify").OK(t)
	m.Script("bellglass run $0 id -u", harness.BusyboxImage).Prints(t, "1001")
	m.Script(`id=$(bellglass start $0); bellglass exec $id id -u; bellglass rm $id >&2`, harness.BusyboxImage).Prints(t, "1001")
	m.Script("nerdctl run --rm --runtime $0 $1 id -u", harness.Bellglass, harness.BusyboxImage).Prints(t, "1001")
	// Uninstall keeps a release for as long as a shim runs on it.
	assert.NoError(t, m.AwaitNoLeaks())
}

func wantConfigRestored(t *testing.T, m harness.Bed) {
	t.Helper()
	if got := m.Read(t, configPath); got != containerdConfig {
		t.Errorf("containerd's config is %q, want %q", got, containerdConfig)
	}
}

func wantNoTrace(t *testing.T, m harness.Bed) {
	t.Helper()
	wantConfigRestored(t, m)
	m.Script(`find /var/lib/upper /etc -name '*bellglass*' ! -type c; find /var/lib -maxdepth 1 -name bellglass`).Prints(t, "")
}

// built returns the one file of dist/ with that ending, and the version in its name.
func built(t *testing.T, ending string) (path, version string) {
	t.Helper()
	found, _ := filepath.Glob(harness.Repo("dist/bellglass_*" + ending))
	if len(found) != 1 {
		t.Fatalf("want one %s in dist/, found %q: run `make dist`", ending, found)
	}
	return found[0], strings.Split(filepath.Base(found[0]), "_")[1]
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	assert.NoError(t, err)
	return string(text)
}
