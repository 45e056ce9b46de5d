package daemon

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/bellglass/bellglass/internal/fault"
)

// ConfigEnv is the environment variable that names bellglass's config file.
const ConfigEnv = "BELLGLASS_CONFIG"

// OwnConfig is the config that our environment names, if any. A client sends it
// in the runtime options, so that the shim reads the same file.
func OwnConfig() (string, error) {
	if path := os.Getenv(ConfigEnv); path != "" {
		return filepath.Abs(path)
	}
	return "", nil
}

// ConfigPath is the config that this containerd's shim reads: the one that the
// runtime options name, else the one that containerd's environment names, else
// the installed one. It is empty if nothing is named or installed.
func (d *Daemon) ConfigPath(inOptions string) (string, error) {
	if named := cmp.Or(inOptions, d.Getenv(ConfigEnv)); filepath.IsAbs(named) {
		return named, nil
	} else if named != "" {
		// The shim runs in a container's bundle, which must not supply the config.
		return "", &fault.Error{File: named, Cause: "the config's path is not absolute", Hint: "give the whole path in ConfigPath or " + ConfigEnv}
	}
	path, err := d.InstalledConfig()
	if err != nil {
		return "", err
	}
	if found, err := isPresent(path); !found {
		return "", err
	}
	return path, nil
}

// isPresent looks for an absolute path. A dangling link, there or above, means
// that something is broken and not that it is absent.
func isPresent(path string) (bool, error) {
	nearest := path
	for ; nearest != "/"; nearest = filepath.Dir(nearest) {
		if _, err := os.Lstat(nearest); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	if nearest == path {
		return true, nil
	}
	if _, err := os.Stat(nearest); err != nil {
		return false, &fault.Error{File: path, Cause: nearest + " is a link that leads nowhere", Hint: "restore its target, or remove the link", Err: err}
	}
	return false, nil
}

// ConfigPlace is the config that this containerd's shim reads when no runtime
// options name one, or would read if it existed. What our own environment names
// never counts, since the shim does not inherit it.
func (d *Daemon) ConfigPlace() (string, error) {
	if _, hidden := os.ReadFile(d.Proc("environ")); hidden != nil {
		return d.InstalledConfig()
	}
	if path, err := d.ConfigPath(""); path != "" || err != nil {
		return path, err
	}
	return d.InstalledConfig()
}

// InstalledConfig is where the config lies when nothing names another.
func (d *Daemon) InstalledConfig() (string, error) {
	if !d.Rootless {
		return "/etc/bellglass/config.toml", nil
	}
	if dir, known := d.userDir("XDG_CONFIG_HOME", ".config"); known {
		return filepath.Join(dir, "config.toml"), nil
	}
	return "", fault.Failf("set HOME, XDG_CONFIG_HOME or "+ConfigEnv+" to a whole path", "cannot tell where the config is")
}

// LogDir is where the audit log lies when the config names no other folder.
func (d *Daemon) LogDir() (string, error) {
	if !d.Rootless {
		return "/var/log/bellglass", nil
	}
	if dir, known := d.userDir("XDG_STATE_HOME", ".local/state"); known {
		return dir, nil
	}
	return "", fault.Failf("set HOME, or audit_dir in the config", "cannot tell where the audit log belongs")
}

// userDir is bellglass's part of one of the XDG base folders.
func (d *Daemon) userDir(variable, inHome string) (string, bool) {
	base := d.Getenv(variable)
	if !filepath.IsAbs(base) {
		base = filepath.Join(d.Getenv("HOME"), inHome)
	}
	return filepath.Join(base, "bellglass"), filepath.IsAbs(base)
}

// Assume is Find for what works without a running containerd. If none can be
// reached and address is empty, it is taken to be rootless for a user who has
// a config or logs of their own, and otherwise to be the system's.
func Assume(address string) (*Daemon, error) {
	if d, err := Find(address); err == nil || address != "" {
		return d, err
	}
	own := &Daemon{Rootless: true}
	for _, place := range []func() (string, error){own.InstalledConfig, own.LogDir} {
		path, unknown := place()
		if unknown != nil || os.Geteuid() == 0 {
			continue
		}
		if _, err := os.Lstat(path); err == nil {
			return own, nil
		} else if _, broken := isPresent(path); broken != nil {
			return own, nil
		}
	}
	return &Daemon{}, nil
}
