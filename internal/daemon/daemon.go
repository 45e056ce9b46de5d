// Package daemon finds the machine's containerd, and tells what its shims will
// find: their programs and their config.
package daemon

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/userns"
)

const (
	// AddressEnv names the socket, as it does for ctr and nerdctl.
	AddressEnv = "CONTAINERD_ADDRESS"
	// SystemAddress is containerd's usual socket.
	SystemAddress = "/run/containerd/containerd.sock"
	// K3sAddress is the socket of k3s and of RKE2.
	K3sAddress = "/run/k3s/containerd/containerd.sock"
	// dockerAddress is that of the containerd which dockerd starts where it finds none.
	dockerAddress = "/run/docker/containerd/containerd.sock"
)

// Daemon is a containerd.
type Daemon struct {
	Address string
	// Rootless means that it runs in RootlessKit, for an ordinary user.
	Rootless bool
	// PID is 0 if the process is not running, or is in a PID namespace that we
	// cannot see. Our own environment then stands in for its.
	PID int
}

// Find returns the containerd at address, or else at $CONTAINERD_ADDRESS. With
// neither, it is the first that answers of the caller's rootless one, the
// system's, k3s's and Docker's own.
func Find(address string) (*Daemon, error) {
	if named := Named(address); named != "" {
		return firstOf(named)
	}
	if os.Geteuid() != 0 {
		if own, err := firstOf(rootlessAddress()); err == nil {
			own.Rootless = true
			return own, nil
		}
	}
	return firstOf(SystemAddress, K3sAddress, dockerAddress)
}

// Named is the socket that address or the environment names, if either does.
func Named(address string) string {
	return strings.TrimPrefix(cmp.Or(address, os.Getenv(AddressEnv)), "unix://")
}

// rootlessAddress leads into RootlessKit's mount namespace, if there is one.
func rootlessAddress() string {
	runtimeDir := cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), "/run/user/"+strconv.Itoa(os.Getuid()))
	text, _ := os.ReadFile(filepath.Join(runtimeDir, "containerd-rootless", "child_pid"))
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text))) // no process has the ID 0
	return fmt.Sprintf("/proc/%d/root%s", pid, SystemAddress)
}

func firstOf(addresses ...string) (*Daemon, error) {
	for _, address := range addresses {
		peer, err := listener(address)
		if err == nil {
			d := &Daemon{Address: address, PID: int(peer.Pid)}
			d.Rootless = d.runsInRootlessKit(peer.Uid)
			return d, nil
		}
		if errors.Is(err, fs.ErrPermission) {
			return nil, &fault.Error{Cause: "no permission to use containerd at " + address, Hint: "use sudo, or start a rootless containerd", Err: err}
		}
	}
	return nil, fault.Failf("start it, or name its socket with --address or $"+AddressEnv, "no containerd answers at %s", addresses[0])
}

// runsInRootlessKit gives the answer that its shims get from userns.Rootless.
func (d *Daemon) runsInRootlessKit(uid uint32) bool {
	if _, hidden := os.ReadFile(d.Proc("environ")); hidden != nil {
		return uid != 0 || userns.Rootless()
	}
	return (uid != 0 || userns.Inside()) && d.Getenv(userns.RootlessKitEnv) != ""
}

// listener tells who listens on a socket. Unlike gRPC, it fails at once.
func listener(address string) (*unix.Ucred, error) {
	conn, err := net.DialTimeout("unix", address, 5*time.Second)
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close() }()
	raw, err := conn.(*net.UnixConn).SyscallConn()
	if err != nil {
		return nil, err
	}
	var peer *unix.Ucred
	var peerErr error
	err = raw.Control(func(fd uintptr) { peer, peerErr = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	return peer, errors.Join(err, peerErr)
}

// InstallCommand is the command that installs bellglass for this containerd.
func (d *Daemon) InstallCommand() string {
	if d.Rootless {
		return "bellglass install"
	}
	return "sudo bellglass install"
}
