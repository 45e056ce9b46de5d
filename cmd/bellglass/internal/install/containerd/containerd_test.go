package containerd

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
)

func TestOwnUnit(t *testing.T) {
	for cgroups, want := range map[string]string{
		"0::/system.slice/containerd.service":                          "containerd.service",
		"0::/../../../../system.slice/k3s-agent.service":               "k3s-agent.service",
		"4:memory:/\n1:name=systemd:/system.slice/rke2-server.service": "rke2-server.service",
		"0::/system.slice/snap.microk8s.daemon-containerd.service":     "snap.microk8s.daemon-containerd.service",
		"0::/system.slice/ssh.service":                                 "",
		"0::/system.slice/docker.service":                              "",
		"0::/system.slice/containerd;reboot.service":                   "",
		"0::/user.slice/user-0.slice/session-3.scope":                  "",
	} {
		if got := ownUnit(strings.Split(cgroups, "\n")); got != want {
			t.Errorf("%q: got %q, want %q", cgroups, got, want)
		}
	}
}

func TestConfigFlag(t *testing.T) {
	for args, want := range map[string]string{
		"containerd":                       "",
		"containerd -c":                    "",
		"containerd -a /s -c /a.toml":      "/a.toml",
		"containerd --config /a.toml -l x": "/a.toml",
		"containerd --config=a.toml":       "a.toml",
	} {
		if got := configFlag(strings.Fields(args)); got != want {
			t.Errorf("%q: got %q, want %q", args, got, want)
		}
	}
}

func TestVersionPattern(t *testing.T) {
	for line, want := range map[string]string{
		"containerd github.com/containerd/containerd/v2 v2.0.5 fb4c30d": "2.0.5",
		"containerd containerd.io 1.7.27 05044ec":                       "1.7.27",
		"containerd github.com/k3s-io/containerd v2.1.4-k3s1":           "2.1.4-k3s1",
	} {
		if got := versionPattern.FindStringSubmatch(line); got == nil || got[1] != want {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}

func TestConfigInAnotherDataDir(t *testing.T) {
	dir := t.TempDir()
	assert.NoError(t, errors.Join(os.MkdirAll(filepath.Dir(dir+k3sConfig), 0o700), os.WriteFile(dir+k3sConfig, nil, 0o600)))
	assert.Equal(t, "k3s's config", configBeside(dir+"/data/5d1c/bin/k3s"), dir+k3sConfig)
	assert.Equal(t, "another program's", configBeside(dir+"/usr/bin/containerd"), "")
}
