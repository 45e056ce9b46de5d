//go:build e2e

package install

import (
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

func TestAllowMount(t *testing.T) {
	t.Parallel()
	const odd = `/var/lib/a "b", c`
	for name, config := range map[string]string{
		"no config":  "",
		"own config": bom + "# Mine.\r\nversion = 1\r\n[mounts]\r\nallow = [\r\n  { path = '/srv' }, # data\r\n]\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			m := stoppedMachine(t, nil)
			if config != "" {
				m.Write(t, ourConfig, config)
			}
			m.Host(t, `mkdir "$0" /var/lib/docs && ln -s docs /var/lib/link && install -d -o 1000 /var/lib/shared && ln -s /etc /var/lib/shared/planted`, odd)
			before := m.snapshot()
			m.install("--allow-mount", odd).OK(t)
			m.install("--allow-mount", "/var/lib/link:ro").OK(t)
			assert.Contains(t, m.install("--allow-mount", odd).OK(t), "Nothing to change")
			assert.Contains(t, m.Read(t, ourConfig), `{ path = "/var/lib/a \"b\", c", writable = true }, { path = "/var/lib/docs", writable = false }`)

			installed := m.snapshot()
			for dir, says := range map[string]string{
				"/var/lib/none": "create the folder first", "/etc/hosts": "not a folder", "/": "whole machine", "/var/lib/docs": "already allowed",
				"/var/lib/shared/planted": "a sandbox could have made it",
			} {
				m.install("--allow-mount", dir).Fails(t, says)
			}
			m.expectSnapshot(installed, "after refusals")
			m.uninstall().OK(t)
			m.expectSnapshot(before, "after uninstall")
		})
	}
}

func TestSettings(t *testing.T) {
	t.Parallel()
	m := stoppedMachine(t, map[string]string{
		"/var/lib/one/config.toml":         "version = 1\ndefault_profile = 'build'\n",
		"/var/lib/one/profiles/build.toml": "version = 1\n",
		"/var/lib/two/config.toml":         "version = 1\n",
		"/var/lib/bad/config.toml":         "version = 1\n",
		"/var/lib/bad/profiles/x.toml":     "version = 1\n[limits]\nmemroy = '1G'\n",
	})
	m.install("--settings", "/var/lib/one").OK(t)
	installed := m.snapshot()
	m.install("--settings", "/var/lib/bad").Fails(t, "/etc/bellglass/profiles/x.toml:3", "memroy")
	m.expectSnapshot(installed, "after bad settings")

	m.install("--settings", "/var/lib/two").OK(t)
	m.Run("find", "/etc/bellglass", "-type", "f").Prints(t, ourConfig)

	m.Write(t, ourConfig, "version = 1 # edited\n")
	assert.Contains(t, m.uninstall().OK(t), ourConfig+" was edited")
	assert.Contains(t, m.Read(t, ourConfig), "# edited")
}

func TestPackagedShimIsNotCopied(t *testing.T) {
	t.Parallel()
	m := stoppedMachine(t, nil)
	m.Host(t, `mkdir -p $0/bin && ln -s $1/$2 $0/bin`, prefix, download, shimName)
	before := m.snapshot()
	m.Run(cli, "install", "--prefix", prefix, "--from", prefix+"/bin").OK(t)
	m.Run("ls", prefix).Prints(t, "bin")
	assert.Contains(t, m.Read(t, mainConfig), prefix+"/bin/"+shimName)
	m.uninstall().OK(t)
	m.expectSnapshot(before, "after uninstall")
}

func TestMissingParts(t *testing.T) {
	t.Parallel()
	m := stoppedMachine(t, nil)
	m.install("--containerd", "/var/lib/none").Fails(t, "containerd program was not found")
	m.install("--address", "/run/none.sock").Fails(t, "no containerd answers at /run/none.sock")
	m.install("--from", "/var/lib").Fails(t, shimName+" is not in /var/lib")
	m.install("--check").Fails(t, "needs a running containerd", "every change was undone")
	m.install("now").Fails(t, "takes no arguments")
	m.Run("flock", "/etc", cli, "install", "--from", download, "--prefix", prefix).Fails(t, "another bellglass install")
	m.expectSnapshot("", "after failures")
	assert.Contains(t, m.uninstall().OK(t), "Nothing to change")
	m.expectSnapshot("", "after a needless uninstall")
}

func TestNerdctlWrapperArguments(t *testing.T) {
	t.Parallel()
	m := stoppedMachine(t, map[string]string{"/var/lib/it's/nerdctl": "#!/bin/sh\nprintf '%s|' \"$@\"\n"}, prefix+"/sbin", "/var/lib/it's")
	m.install("--default").OK(t)
	const flag = "--runtime|bellglass.v1|"
	for args, want := range map[string]string{
		"run|img|run|a b||*|":         "run|" + flag + "img|run|a b||*|",
		"container|create|img|":       "container|create|" + flag + "img|",
		"-n|run|--debug|run|img|":     "-n|run|--debug|run|" + flag + "img|",
		"--address|/s|--x=y|run|img|": "--address|/s|--x=y|run|" + flag + "img|",
		"--new-switch|run|img|":       "--new-switch|run|" + flag + "img|",
		"exec|c|run|":                 "exec|c|run|",
		"--debug|volume|create|v|":    "--debug|volume|create|v|",
	} {
		m.Run(prefix+"/sbin/nerdctl", strings.Split(strings.TrimSuffix(args, "|"), "|")...).Prints(t, want)
	}
	m.uninstall().OK(t)
	m.expectSnapshot("", "after uninstall")

	late := stoppedMachine(t, nil)
	late.install("--default").Fails(t, "would not be used", harness.Tool("bin"))
}

// RootlessKit leaves the ID of a process in whose root the socket lies. Here
// that is an ordinary containerd whose socket the user owns.
func TestFindsRootlessContainerd(t *testing.T) {
	t.Parallel()
	d := harness.New(t, harness.Options{Files: standIns})
	m := &machine{Bed: d, t: t}
	m.Host(t, `cp "$0" "$1" /var/lib/download
		install -d -o 1234 /var/lib/home /var/lib/home/src /run/user/1234/containerd-rootless
		chown 1234 /run/containerd/containerd.sock`, cli, harness.Tool("bin/containerd"))
	asUser := func(script string) harness.Result {
		return m.Run("setpriv", "--reuid=1234", "--regid=1234", "--clear-groups",
			"env", "HOME=/var/lib/home", "PATH="+download+":/usr/bin:/bin", "sh", "-ec", script)
	}
	const ready = "echo $$ >/run/user/1234/containerd-rootless/child_pid; "
	before := m.snapshot()
	asUser("bellglass install").Fails(t, "no rootless containerd running", "sudo")
	asUser(ready + "bellglass install --allow-mount ~/src; true").OK(t)
	assert.Contains(t, m.Read(t, "/var/lib/home/.config/bellglass/config.toml"), "/var/lib/home/src")
	m.Host(t, "test -x /var/lib/home/.local/bin/"+shimName)
	m.expectSnapshot(before, "outside the home folder")
	asUser(ready + "~/.local/bin/bellglass uninstall; true").OK(t)
	m.Run("ls", "-A", "/var/lib/home").Prints(t, "src")
}

func TestJSON(t *testing.T) {
	t.Parallel()
	m := stoppedMachine(t, nil)
	assert.Contains(t, m.install("--json", "--dry-run", "--allow-mount", "/var/lib").OK(t),
		`{"version":1,"dry_run":true,"steps":[{"summary":"create /etc/bellglass/config.toml","diff":"--- /dev/null`)
	m.install("--json", "--allow-mount", "/absent").Fails(t, `"steps":[],"notes":[],"error":"--allow-mount /absent: `)
	m.install().OK(t)
	assert.Contains(t, m.install("--json").OK(t), `{"version":1,"dry_run":false,"steps":[],`, `"error":null}`)
	assert.Contains(t, m.uninstall("--json").OK(t), `"steps":[{"summary":"remove `, "/lib/bellglass/releases/")
}
