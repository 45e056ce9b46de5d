// Package sandbox runs untrusted commands in bellglass sandboxes, through
// containerd. The bellglass command is built on it.
//
// [Client.Run] gives one command a sandbox of its own. For a task of several
// steps, [Client.Start] keeps a sandbox, with its scratch, until
// [Client.Remove] or until it has been idle for a while.
//
// Bellglass must be installed on the machine, and the caller must be able to
// use containerd's socket: as root, or with a rootless containerd.
package sandbox

import (
	"context"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/sandbox/internal/task"
)

// ErrRefused is matched, through [errors.Is], by the error for a request that
// is invalid or that the rules forbid. To try it again is of no use.
var ErrRefused = fault.ErrRefused

// Client is a connection to containerd. It is safe for concurrent use.
type Client struct {
	tasks *task.Client
}

// Connect reaches the containerd whose socket is at address, to work in one of
// its namespaces.
//
// An empty address means $CONTAINERD_ADDRESS, else the caller's rootless
// containerd, else the system's. An empty namespace means
// $CONTAINERD_NAMESPACE, else "default".
func Connect(ctx context.Context, address, namespace string) (*Client, error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	client, err := task.Connect(address, namespace)
	if err != nil {
		return nil, err
	}
	return &Client{client}, nil
}

// Close ends the connection. Sandboxes from [Client.Start] run on. It first waits,
// up to 10 s, for any removal that it has begun of what other callers left behind.
func (c *Client) Close() error { return c.tasks.Close() }

// ContainerdVersion asks containerd for its release, such as "v2.1.4".
func (c *Client) ContainerdVersion(ctx context.Context) (string, error) { return c.tasks.Version(ctx) }
