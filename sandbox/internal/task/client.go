// Package task drives containerd for package sandbox: it gets images, and makes,
// runs and removes containers and their execs.
//
// It mounts nothing and enters no namespace, so it serves a rootless containerd
// from outside RootlessKit.
package task

import (
	"cmp"
	"context"
	"io"
	"os"

	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/pkg/identifiers"
	"github.com/containerd/containerd/v2/pkg/namespaces"
	"github.com/containerd/log"
	"github.com/sirupsen/logrus"
	"google.golang.org/grpc"

	"github.com/bellglass/bellglass/internal/daemon"
	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire"
)

// Client is a connection to one namespace of one containerd.
type Client struct {
	*daemon.Daemon
	Namespace string

	api        *containerd.Client
	runtimeDir string
	chores     chores
}

// Connect reaches containerd. An empty address or namespace is taken from the
// environment, as by ctr and nerdctl, or else is the usual one.
func Connect(address, namespace string) (_ *Client, err error) {
	c := &Client{Namespace: cmp.Or(namespace, os.Getenv(namespaces.NamespaceEnvVar), namespaces.Default)}
	if err := CheckName("namespace", c.Namespace); err != nil {
		return nil, err
	}
	if c.Daemon, err = daemon.Find(address); err != nil {
		return nil, err
	}
	c.runtimeDir = runtimeDir(c.Rootless)
	c.api, err = containerd.New(c.Address, containerd.WithDefaultNamespace(c.Namespace), containerd.WithDefaultRuntime(wire.Runtime),
		containerd.WithExtraDialOpts([]grpc.DialOption{grpc.WithChainUnaryInterceptor(outlastRestart)}))
	c.chores.ctx, c.chores.stop = context.WithCancel(c.scope(context.Background()))
	return c, err
}

// CheckName refuses a name that containerd would, or that is no plain name for a file.
func CheckName(what, name string) error {
	if identifiers.Validate(name) != nil {
		return fault.Refusef("use at most 76 letters and digits, with single dots, dashes or underscores between them", "%s is not a valid %s", fault.Quote(name), what)
	}
	return nil
}

// Close ends the connection.
func (c *Client) Close() error {
	c.chores.finish()
	return c.api.Close()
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
