// Package containerd is the installer's view of containerd: which program and
// config it runs on, what it makes of a config, and how it is restarted.
package containerd

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bellglass/bellglass/internal/daemon"
	"github.com/bellglass/bellglass/internal/fault"
)

const (
	defaultConfig = "/etc/containerd/config.toml"
	// k3sConfig lies in k3s's --data-dir. RKE2 lays its files out the same way.
	k3sConfig   = "/agent/etc/containerd/config.toml"
	k3sDataDirs = "/var/lib/rancher/*"
)

// Hints holds what the administrator said about containerd. Find works out
// whatever is empty.
type Hints struct {
	Address, Config, Binary string
}

// Service is a containerd, running or not.
type Service struct {
	daemon.Daemon
	Config, Binary string
	Version        string
	Major          int
	Running        bool
	// Generated means that k3s or RKE2 rewrites Config at each start.
	Generated bool
}

// Find locates the containerd to install for. The running process knows best
// which program and config are in use, so it is asked first.
func Find(ctx context.Context, hints Hints) (*Service, error) {
	s := &Service{Daemon: daemon.Daemon{Address: daemon.SystemAddress}}
	named := daemon.Named(hints.Address) != ""
	found, err := daemon.Find(hints.Address)
	switch {
	case !named && os.Geteuid() != 0 && (err != nil || !found.Rootless):
		return nil, fault.Failf("start it, or use sudo for the system's containerd", "you have no rootless containerd running")
	case err == nil:
		s.Daemon, s.Running = *found, true
	case named || errors.Is(err, fs.ErrPermission):
		return nil, err
	}
	// The handler is for kubelet, which beside Docker's containerd uses k3s's.
	if !named && os.Geteuid() == 0 {
		if kubelets, err := daemon.Find(daemon.K3sAddress); err == nil {
			s.Daemon = *kubelets
		}
	}
	if s.Config, err = filepath.Abs(cmp.Or(hints.Config, s.configInUse())); err != nil {
		return nil, err
	}
	if s.Config == defaultConfig && hints.Config == "" && s.Address == daemon.K3sAddress && s.PID == 0 {
		return nil, fault.Failf("name DATA-DIR"+k3sConfig+" with --containerd-config", "cannot see k3s's process, and so not its --data-dir")
	}
	s.Generated = strings.HasSuffix(s.Config, k3sConfig)
	if s.Binary, err = exec.LookPath(cmp.Or(hints.Binary, s.binaryInUse())); err != nil {
		return nil, fault.Failf("install it, or name it with --containerd", "the containerd program was not found")
	}
	return s, s.readVersion(ctx)
}

// procFields reads a file of /proc that is missing when containerd is not
// running or not visible; callers then fall back on defaults.
func (s *Service) procFields(name, separator string) []string {
	text, _ := os.ReadFile(s.Proc(name))
	return strings.Split(string(text), separator)
}

func (s *Service) configInUse() string {
	if path := configFlag(s.procFields("cmdline", "\x00")); filepath.IsAbs(path) {
		return path
	} else if path != "" {
		cwd, _ := os.Readlink(s.Proc("cwd"))
		return filepath.Join(cwd, path)
	}
	// k3s can blank its containerd's arguments.
	program, _ := os.Readlink(s.Proc("exe"))
	if path := configBeside(program); path != "" {
		return path
	}
	if found, _ := filepath.Glob(k3sDataDirs + k3sConfig); len(found) > 0 && s.Address != daemon.SystemAddress {
		return found[0]
	}
	return defaultConfig
}

// configBeside finds the config of a program that k3s has unpacked, in DATA-DIR/data/RELEASE/bin.
func configBeside(program string) string {
	path := filepath.Join(program, "../../../..", k3sConfig)
	if _, err := os.Stat(path); err != nil || !filepath.IsAbs(path) {
		return ""
	}
	return path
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

func (s *Service) binaryInUse() string {
	// After a package upgrade it is the new file that the restart will run.
	path, _ := os.Readlink(s.Proc("exe"))
	path = strings.TrimSuffix(path, " (deleted)")
	if name := filepath.Base(path); strings.HasPrefix(name, "containerd") || name == "k3s" {
		return path
	}
	return "containerd"
}

// Searches reports whether containerd looks for shims in dir. When its
// environment cannot be read, it is given the benefit of the doubt.
func (s *Service) Searches(dir string) bool {
	if _, err := os.ReadFile(s.Proc("environ")); err != nil || dir == filepath.Dir(s.Binary) {
		return true
	}
	return slices.ContainsFunc(s.SearchPath(), func(entry string) bool { return filepath.Clean(entry) == dir })
}

var versionPattern = regexp.MustCompile(`\sv?((\d+)\.\d+\S*)`)

func (s *Service) readVersion(ctx context.Context) error {
	out, err := s.run(ctx, "--version")
	if err != nil {
		return err
	}
	match := versionPattern.FindSubmatch(out)
	if match == nil {
		return fmt.Errorf("%s does not look like containerd: its version reads %q", s.Binary, bytes.TrimSpace(out))
	}
	s.Version = string(match[1])
	s.Major, err = strconv.Atoi(string(match[2]))
	return err
}

// Dump returns the config as containerd understands it: imports merged,
// defaults filled in and old versions migrated.
func (s *Service) Dump(ctx context.Context, config string) ([]byte, error) {
	return s.run(ctx, "--config", config, "config", "dump")
}

func (s *Service) run(ctx context.Context, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, s.Binary, args...)
	cmd.Args[0] = "containerd" // k3s is many programs in one file, and picks by this name
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		lines := strings.Split(strings.TrimSpace(stderr.String()), "\n")
		return nil, fmt.Errorf("%s (%s: %w)", lines[len(lines)-1], s.Binary, err)
	}
	return out, nil
}
