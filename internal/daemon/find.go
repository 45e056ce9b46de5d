// Package daemon finds the machine's containerd, asks it what it makes of a
// config, and restarts it.
package daemon

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	defaultAddress = "/run/containerd/containerd.sock"
	defaultConfig  = "/etc/containerd/config.toml"
	// RKE2 listens on k3s's socket, and lays its files out in the same way.
	k3sAddress = "/run/k3s/containerd/containerd.sock"
	k3sConfigs = "/var/lib/rancher/*/agent/etc/containerd/config.toml"
)

// Hints holds what the administrator said about containerd. Find works out
// whatever is empty.
type Hints struct {
	Address, Config, Binary string
}

// Daemon is a containerd, running or not.
type Daemon struct {
	Address, Config, Binary string
	Version                 string
	Major                   int
	Running                 bool
	// PID is 0 when the process is in a PID namespace that we cannot see.
	PID int
}

// Find locates the system's containerd. The running process knows best which
// program and config are in use, so it is asked first.
func Find(ctx context.Context, hints Hints) (*Daemon, error) {
	d := &Daemon{Address: strings.TrimPrefix(hints.Address, "unix://"), Config: hints.Config, Binary: hints.Binary}
	addresses := []string{k3sAddress, defaultAddress}
	if d.Address != "" {
		addresses = []string{d.Address}
	}
	for _, d.Address = range addresses {
		pid, err := listener(d.Address)
		if err == nil {
			d.Running, d.PID = true, pid
			break
		}
		if errors.Is(err, fs.ErrPermission) {
			return nil, fmt.Errorf("no permission to use containerd at %s: run this with sudo", d.Address)
		}
		if hints.Address != "" {
			return nil, fmt.Errorf("no containerd answers at %s: start it, or correct the address", d.Address)
		}
	}
	if d.Config == "" {
		d.Config = d.configInUse()
	}
	var err error
	if d.Config, err = filepath.Abs(d.Config); err != nil {
		return nil, err
	}
	if d.Binary == "" {
		d.Binary = d.binaryInUse()
	}
	if d.Binary, err = exec.LookPath(d.Binary); err != nil {
		return nil, errors.New("the containerd program was not found: install it, or name it with --containerd")
	}
	return d, d.readVersion(ctx)
}

// RootlessAddress returns the socket of the caller's own containerd, which
// listens inside RootlessKit's mount namespace.
func RootlessAddress() (string, bool) {
	runtimeDir := os.Getenv("XDG_RUNTIME_DIR")
	if runtimeDir == "" {
		runtimeDir = "/run/user/" + strconv.Itoa(os.Getuid())
	}
	text, err := os.ReadFile(filepath.Join(runtimeDir, "containerd-rootless", "child_pid"))
	if err != nil {
		return "", false
	}
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return "", false
	}
	address := fmt.Sprintf("/proc/%d/root%s", pid, defaultAddress)
	_, err = listener(address)
	return address, err == nil
}

// listener returns the ID of the process that listens on a Unix socket.
func listener(address string) (int, error) {
	conn, err := net.DialTimeout("unix", address, 5*time.Second)
	if err != nil {
		return 0, err
	}
	defer func() { _ = conn.Close() }()
	raw, err := conn.(*net.UnixConn).SyscallConn()
	if err != nil {
		return 0, err
	}
	var peer *unix.Ucred
	var peerErr error
	err = raw.Control(func(fd uintptr) { peer, peerErr = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	if err = errors.Join(err, peerErr); err != nil {
		return 0, err
	}
	return int(peer.Pid), nil
}

func (d *Daemon) proc(name string) string { return fmt.Sprintf("/proc/%d/%s", d.PID, name) }

// procFields reads a file of /proc that is missing when containerd is not
// running or not visible; callers then fall back on defaults.
func (d *Daemon) procFields(name, separator string) []string {
	text, _ := os.ReadFile(d.proc(name))
	return strings.Split(string(text), separator)
}

func (d *Daemon) configInUse() string {
	if path := configFlag(d.procFields("cmdline", "\x00")); filepath.IsAbs(path) {
		return path
	} else if path != "" {
		cwd, _ := os.Readlink(d.proc("cwd"))
		return filepath.Join(cwd, path)
	}
	if found, _ := filepath.Glob(k3sConfigs); len(found) > 0 && d.Address != defaultAddress {
		return found[0]
	}
	return defaultConfig
}

func configFlag(args []string) string {
	for i, arg := range args {
		name, value, joined := strings.Cut(arg, "=")
		if !slices.Contains([]string{"-c", "--c", "-config", "--config"}, name) {
			continue
		}
		if joined {
			return value
		}
		if i+1 < len(args) {
			return args[i+1]
		}
	}
	return ""
}

func (d *Daemon) binaryInUse() string {
	// After a package upgrade it is the new file that the restart will run.
	path, _ := os.Readlink(d.proc("exe"))
	path = strings.TrimSuffix(path, " (deleted)")
	if name := filepath.Base(path); strings.HasPrefix(name, "containerd") || name == "k3s" {
		return path
	}
	return "containerd"
}

// Generated reports whether k3s or RKE2 rewrites the config at each start.
func (d *Daemon) Generated() bool {
	matched, _ := filepath.Match(k3sConfigs, d.Config)
	return matched
}

// Searches reports whether containerd looks for shims in dir. When its
// environment cannot be read, it is given the benefit of the doubt.
func (d *Daemon) Searches(dir string) bool {
	for _, variable := range d.procFields("environ", "\x00") {
		if path, ok := strings.CutPrefix(variable, "PATH="); ok {
			return dir == filepath.Dir(d.Binary) || slices.ContainsFunc(filepath.SplitList(path),
				func(entry string) bool { return filepath.Clean(entry) == dir })
		}
	}
	return true
}

var versionPattern = regexp.MustCompile(`\sv?((\d+)\.\d+\S*)`)

func (d *Daemon) readVersion(ctx context.Context) error {
	out, err := d.run(ctx, "--version")
	if err != nil {
		return err
	}
	match := versionPattern.FindSubmatch(out)
	if match == nil {
		return fmt.Errorf("%s does not look like containerd: its version reads %q", d.Binary, bytes.TrimSpace(out))
	}
	d.Version = string(match[1])
	d.Major, err = strconv.Atoi(string(match[2]))
	return err
}

// Dump returns the config as containerd understands it: imports merged,
// defaults filled in and old versions migrated.
func (d *Daemon) Dump(ctx context.Context, config string) ([]byte, error) {
	return d.run(ctx, "--config", config, "config", "dump")
}

func (d *Daemon) run(ctx context.Context, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, d.Binary, args...)
	cmd.Args[0] = "containerd" // k3s is many programs in one file, and picks by this name
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		lines := strings.Split(strings.TrimSpace(stderr.String()), "\n")
		return nil, fmt.Errorf("%s (%s: %w)", lines[len(lines)-1], d.Binary, err)
	}
	return out, nil
}
