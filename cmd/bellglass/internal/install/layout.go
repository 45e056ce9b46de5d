package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/install/containerd"
	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/userns"
)

// systemBinDirs are on the PATH that systemd gives to containerd.
var systemBinDirs = []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin"}

// layout is where things go on this machine.
type layout struct {
	rootless   bool
	binDir     string // links to the current release
	libDir     string // one folder per release
	wrapperDir string // comes before nerdctl's own folder on PATH
	configDir  string
	// namedConfig is the config's file, which containerd's environment may give another name.
	namedConfig string
	stateDir    string // the record and the backups
}

func (l layout) configFile() string { return l.settingsFile(configName) }

// settingsFile is the place for one of the settings.
func (l layout) settingsFile(name string) string {
	if name == configName && l.namedConfig != "" {
		return l.namedConfig
	}
	return filepath.Join(l.configDir, name)
}

// locate enters the target and finds its layout and its containerd.
func locate(ctx context.Context, t Target) (layout, *containerd.Service, error) {
	if t.HostRoot != "" {
		if err := errors.Join(unix.Chroot(t.HostRoot), os.Chdir("/")); err != nil {
			return layout{}, nil, fmt.Errorf("enter --host-root %s, which takes root: %w", t.HostRoot, err)
		}
	}
	d, err := containerd.Find(ctx, t.Containerd)
	if err != nil {
		return layout{}, nil, err
	}
	l := layout{rootless: os.Geteuid() != 0 || userns.Rootless(), stateDir: "/var/lib/bellglass/install"}
	if d.Rootless && !l.rootless {
		return layout{}, nil, fault.Failf("run this as its user, without sudo", "the containerd at %s is rootless", d.Address)
	}
	// The shim goes by containerd's environment, so ours must not count.
	config, err := d.ConfigPlace()
	if err != nil {
		return layout{}, nil, err
	}
	l.configDir, l.namedConfig = filepath.Dir(config), config
	prefix, wrapperDir := "/usr/local", "sbin"
	if l.rootless {
		home, err := os.UserHomeDir()
		if err != nil {
			return layout{}, nil, err
		}
		prefix, wrapperDir = filepath.Join(home, ".local"), "bin"
		l.stateDir = filepath.Join(cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(home, ".local/state")), "bellglass/install")
	}
	if t.Prefix != "" {
		if prefix, err = filepath.Abs(t.Prefix); err != nil {
			return layout{}, nil, err
		}
	}
	l.binDir = filepath.Join(prefix, "bin")
	l.libDir = filepath.Join(prefix, "lib/bellglass/releases")
	l.wrapperDir = filepath.Join(prefix, wrapperDir)
	return l, d, nil
}
