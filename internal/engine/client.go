// Package engine drives containerd for the CLI and for package sandbox: it
// finds the daemon, gets images, and makes, runs and removes containers.
//
// It mounts nothing and enters no namespace, so it serves a rootless containerd
// from outside RootlessKit.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"

	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/defaults"
	"github.com/containerd/containerd/v2/pkg/identifiers"
	"github.com/containerd/containerd/v2/pkg/namespaces"
	"github.com/containerd/log"
	"github.com/sirupsen/logrus"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/daemon"
	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/userns"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
)

const k3sAddress = "/run/k3s/containerd/containerd.sock"

// Client is a connection to one namespace of one containerd.
type Client struct {
	Address, Namespace string
	Rootless           bool

	api *containerd.Client
	// pid is containerd's, or 0 if it is in a PID namespace that we cannot see.
	pid int
}

// Connect reaches containerd. An empty address or namespace is taken from the
// environment, as by ctr and nerdctl, or else is the usual one.
func Connect(ctx context.Context, address, namespace string) (*Client, error) {
	c := &Client{
		Address:   strings.TrimPrefix(cmp.Or(address, os.Getenv("CONTAINERD_ADDRESS")), "unix://"),
		Namespace: cmp.Or(namespace, os.Getenv(namespaces.NamespaceEnvVar), namespaces.Default),
	}
	if identifiers.Validate(c.Namespace) != nil {
		return nil, fault.Refusef(nameHint, "%q is not a valid namespace", c.Namespace)
	}
	if c.Address == "" {
		c.Address = usualAddress()
	}
	peer, err := listener(ctx, c.Address)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return nil, fault.Failf("use sudo, or start a rootless containerd", "no permission to use containerd at %s", c.Address)
	case err != nil:
		return nil, fault.Failf("start it, or name its socket with --address or $CONTAINERD_ADDRESS", "no containerd answers at %s", c.Address)
	}
	c.pid, c.Rootless = int(peer.Pid), peer.Uid != 0 || userns.Inside()
	if c.api, err = containerd.New(c.Address, containerd.WithDefaultNamespace(c.Namespace), containerd.WithDefaultRuntime(wire.Runtime)); err != nil {
		return nil, err
	}
	return c, nil
}

// Close ends the connection.
func (c *Client) Close() error { return c.api.Close() }

func usualAddress() string {
	if os.Geteuid() != 0 {
		if d, err := daemon.Find(""); err == nil {
			return d.Address
		}
	}
	if _, err := os.Stat(defaults.DefaultAddress); errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(k3sAddress); err == nil {
			return k3sAddress
		}
	}
	return defaults.DefaultAddress
}

// listener tells who listens on a socket. Unlike gRPC, it fails at once.
func listener(ctx context.Context, address string) (*unix.Ucred, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", address)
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

// silence takes the log of containerd's client: an agent reads any stray line
// on stderr as its tool's output.
var silence = logrus.NewEntry(&logrus.Logger{Out: io.Discard, Level: logrus.PanicLevel})

// scope prepares a context for containerd's client.
func (c *Client) scope(ctx context.Context) context.Context {
	return log.WithLogger(namespaces.WithNamespace(ctx, c.Namespace), silence)
}

// Version is containerd's.
func (c *Client) Version(ctx context.Context) (string, error) {
	version, err := c.api.Version(c.scope(ctx))
	return version.Version, err
}

// DaemonPath turns a path as containerd sees it into one that works here.
func (c *Client) DaemonPath(path string) string {
	if c.Rootless && c.pid != 0 {
		return fmt.Sprintf("/proc/%d/root%s", c.pid, path)
	}
	return path
}

// DaemonEnv reads a variable of containerd's environment, which its shims
// inherit. readable is false if that is hidden from us.
func (c *Client) DaemonEnv(name string) (value string, readable bool) {
	environment, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", c.pid))
	for entry := range strings.SplitSeq(string(environment), "\x00") {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value, true
		}
	}
	return "", err == nil
}

// ownConfigPath is the config that our environment names. It is sent along, so
// that the shim and 'bellglass profile' read the same file.
func ownConfigPath() (string, error) {
	if path := os.Getenv(profiles.ConfigEnv); path != "" {
		return filepath.Abs(path)
	}
	return "", nil
}

// Config loads the config that the shim will use for our containers.
func (c *Client) Config() (*profiles.Config, error) {
	own, err := ownConfigPath()
	if err != nil {
		return nil, err
	}
	daemons, _ := c.DaemonEnv(profiles.ConfigEnv)
	return profiles.FindConfig(cmp.Or(own, daemons), c.Rootless)
}

// AuditFolder is where the shim keeps the logs of this containerd's sandboxes.
func (c *Client) AuditFolder() (string, error) {
	config, err := c.Config()
	if err != nil {
		return "", err
	}
	return AuditFolder(config, c.Rootless)
}

// AuditFolder is where a config has the logs kept.
func AuditFolder(config *profiles.Config, rootless bool) (string, error) {
	if config.Audit.Off {
		return "", fault.Failf("remove audit_dir = \"none\" from "+config.Path, "the audit log is off")
	}
	return config.Audit.Folder(rootless)
}

// SharesNetwork reports whether containerd's loopback is ours.
func (c *Client) SharesNetwork() bool {
	own, _ := os.Readlink("/proc/self/ns/net")
	daemons, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/net", c.pid))
	return err == nil && own == daemons
}
