//go:build e2e

package cli

import (
	"errors"
	"os/exec"
	"syscall"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/test/harness"
)

// controlContainerd is "containerd kill" and "containerd start", for the script's own.
func controlContainerd(ts *testscript.TestScript, negated bool, args []string) {
	switch {
	case !negated && len(args) == 1 && args[0] == "kill":
		pid, err := containerdPID()
		ts.Check(err)
		ts.Check(unix.Kill(pid, unix.SIGKILL))
		ts.Check(harness.Await(time.Minute, func() error {
			if _, err := containerdPID(); err == nil {
				return errors.New("containerd still listens")
			}
			return nil
		}))
	case !negated && len(args) == 1 && args[0] == "start":
		daemon := exec.Command("containerd") // it ends with the namespaces
		daemon.Dir, daemon.SysProcAttr = "/", &syscall.SysProcAttr{Setsid: true}
		ts.Check(daemon.Start())
		ts.Check(harness.Await(2*time.Minute, func() error { return exec.Command("ctr", "--connect-timeout", "1s", "version").Run() }))
	default:
		ts.Fatalf("usage: containerd kill|start")
	}
}

// containerdPID is that of whoever listens on the socket.
func containerdPID() (int, error) {
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer func() { _ = unix.Close(socket) }()
	if err := unix.Connect(socket, &unix.SockaddrUnix{Name: harness.Address}); err != nil {
		return 0, err
	}
	peer, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0, err
	}
	return int(peer.Pid), nil
}
