package shim

import (
	"context"
	"os"

	"github.com/bellglass/bellglass/shim/internal/ports"
	"github.com/bellglass/bellglass/spec"
)

const cannotPublish = "cannot publish ports"

// sandboxPorts is a sandbox's way in. The zero value is none.
type sandboxPorts struct{ publisher *ports.Publisher }

// publishPorts takes the ports, on the host or in the engine's network, and makes
// the link by which they reach the sandbox. That shares the gateway's namespace, if there is one.
func (c *container) publishPorts(context.Context) error {
	if !c.hardened.Serves() {
		return nil
	}
	box, namespace := c.sandbox, ""
	if box.runtime.Networked {
		namespace = spec.NetworkPath(c.bundle)
	}
	publisher, err := ports.Publish(c.hardened.Ports, c.hardened.Ingress, namespace)
	if err != nil {
		return because(cannotPublish, err)
	}
	box.undo.armSure(publisher.Close)
	if box.ports.publisher = publisher; box.runtime.Networked {
		return nil
	}
	box.runtime.Networked = true
	return os.Symlink(publisher.Namespace(), spec.NetworkPath(c.bundle))
}

// openPorts follows the sandbox's create, and lets connections in.
func (c *container) openPorts(ctx context.Context) error {
	box := c.sandbox
	if box.ports.publisher == nil {
		return nil
	}
	if err := box.runtime.SetNAT(ctx, box.id, ports.NATTable()); err != nil {
		return because(cannotPublish, err)
	}
	if c.hardened.Ingress.Probed {
		box.watcher.NoticeServers(box.ports.publisher.Recheck)
	}
	box.ports.publisher.Serve(c.noteUse)
	// A sandbox that has ended may wait long for its delete.
	context.AfterFunc(box.alive, box.ports.publisher.Close)
	return nil
}
