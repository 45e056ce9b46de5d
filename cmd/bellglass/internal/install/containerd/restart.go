package containerd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"regexp"
	"time"

	"github.com/bellglass/bellglass/internal/daemon"
)

// RestartCommand returns the shell command that restarts containerd, or "" if
// no systemd unit of its own runs it.
func (s *Service) RestartCommand() string {
	if unit := ownUnit(s.procFields("cgroup", "\n")); unit != "" {
		return "systemctl restart " + unit
	}
	return ""
}

// A containerd started by hand sits in some other unit, such as the SSH
// server's, which must not be restarted.
var unitPattern = regexp.MustCompile(`^([\w.-]*containerd|k3s|rke2)[\w.-]*\.service$`)

func ownUnit(cgroups []string) string {
	for _, line := range cgroups {
		if unit := path.Base(line); unitPattern.MatchString(unit) {
			return unit
		}
	}
	return ""
}

// Restart runs command and waits until a new containerd serves Kubernetes.
func (s *Service) Restart(ctx context.Context, command string, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	old := 0
	if running, err := daemon.Find(s.Address); err == nil {
		old = running.PID
	}
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", command)
	cmd.Env = append(os.Environ(), "SYSTEMD_IGNORE_CHROOT=1")
	// A file, not a pipe: a daemon that the command starts may keep it open.
	output, err := os.CreateTemp("", "bellglass-restart-")
	if err != nil {
		return err
	}
	defer func() { _, _ = output.Close(), os.Remove(output.Name()) }()
	cmd.Stdout, cmd.Stderr = output, output
	if err := cmd.Run(); err != nil {
		if cause := context.Cause(ctx); cause != nil {
			err = cause
		}
		said, _ := os.ReadFile(output.Name())
		return fmt.Errorf("%q failed (%w): %s", command, err, bytes.TrimSpace(said))
	}
	for {
		running, err := daemon.Find(s.Address)
		if err == nil && running.PID == old && old != 0 {
			err = errors.New("the old process still runs")
		}
		if err == nil {
			s.Daemon = *running
			if _, err = s.Handlers(ctx); err == nil || errors.Is(err, ErrNoCRI) {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("containerd did not come back within %s of %q: %w", timeout, command, err)
		case <-time.After(100 * time.Millisecond):
		}
	}
}
