//go:build e2e

// Package install tests `bellglass install` and `uninstall`. Each test has a
// mount namespace of its own, with a private /etc, /run and /var/lib.
package install

import (
	"os"
	"slices"
	"testing"

	"github.com/bellglass/bellglass/test/cluster"
	"github.com/bellglass/bellglass/test/harness"
)

const (
	mainConfig = "/etc/containerd/config.toml"
	ourConfig  = "/etc/bellglass/config.toml"
	shimName   = "containerd-shim-bellglass-v1"
	// A prefix that is private, and a folder of programs to install from.
	prefix   = "/var/lib/prefix"
	download = "/var/lib/download"
)

var cli = harness.Repo("bin/static/bellglass")

// A machine is the namespaces, and the flags that every command there gets.
type machine struct {
	harness.Bed
	t     *testing.T
	flags []string
}

// standIns are for tests that copy the programs but never run them.
var standIns = map[string]string{
	download + "/" + shimName:         "#!/bin/sh\n",
	download + "/runsc":               "#!/bin/sh\n",
	download + "/gvisor-bin/a-helper": "#!/bin/sh\n",
}

// stoppedMachine has containerd installed, with no config, and not running.
func stoppedMachine(t *testing.T, files map[string]string, path ...string) *machine {
	t.Helper()
	d := harness.New(t, harness.Options{NoContainerd: true, Files: standIns, Path: path})
	m := &machine{Bed: d, t: t, flags: []string{"--prefix", prefix}}
	m.Host(t, "rm -r /etc/containerd")
	for path, content := range files {
		m.Write(t, path, content)
	}
	return m
}

// runningMachine has a containerd that serves CRI and can be restarted, and
// the real programs to install from.
func runningMachine(t *testing.T, options cluster.Options) (*machine, *cluster.Cluster) {
	t.Helper()
	options.CRIOnly = true
	c, err := cluster.Start(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(c.Logs(10))
		}
		if err := c.Stop(); err != nil {
			t.Error(err)
		}
	})
	m := &machine{Bed: c.Bed, t: t, flags: []string{"--restart-command", cluster.RestartCommand}}
	m.Host(t, `mkdir "$0" && cp -r "$@" "$0"`, download,
		harness.Repo("bin/"+shimName), harness.Repo("bin/bellglass-probe"), harness.Tool("bin/runsc"), harness.Tool("bin/gvisor-bin"))
	return m, c
}

func (m *machine) install(flags ...string) harness.Result {
	return m.Run(cli, slices.Concat([]string{"install", "--from", download}, m.flags, flags)...)
}

func (m *machine) uninstall(flags ...string) harness.Result {
	return m.Run(cli, slices.Concat([]string{"uninstall"}, m.flags, flags)...)
}

// snapshot describes every file that the installer could touch: name, kind,
// mode, owner, link target and checksum.
func (m *machine) snapshot() string {
	m.t.Helper()
	return m.Host(m.t, `for each in "$@"; do
		[ -e "$each" ] || [ -L "$each" ] || continue
		find "$each" -printf '%p %y %m %U:%G %l\n'
		find "$each" -type f -exec cksum {} +
	done | sort`, "sh", "/etc/containerd", "/etc/bellglass", "/etc/elsewhere", "/var/lib/bellglass", "/var/lib/rancher", prefix,
		"/usr/local/lib/bellglass", "/usr/local/bin/"+shimName)
}

func (m *machine) expectSnapshot(want, when string) {
	m.t.Helper()
	if got := m.snapshot(); got != want {
		m.t.Fatalf("%s the files are\n%s\nwant\n%s", when, got, want)
	}
}

// eachContainerd runs a test on the pinned containerd, and on the releases that
// merge and migrate configs in other ways.
func eachContainerd(t *testing.T, test func(t *testing.T, dir string)) {
	for name, dir := range map[string]string{"pinned": "bin", "1.7": "containerd-1.7", "2.0": "containerd-2.0"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if _, err := os.Stat(harness.Tool(dir + "/containerd")); err != nil {
				t.Fatal(err)
			}
			test(t, harness.Tool(dir))
		})
	}
}
