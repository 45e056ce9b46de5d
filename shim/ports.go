package shim

import "context"

// publishPorts makes the network by which the host reaches a sandbox's ports.
func (c *container) publishPorts(context.Context) error { return nil }

// openPorts follows the sandbox's create, and lets connections in.
func (c *container) openPorts(context.Context) error { return nil }

// sandboxPorts is a sandbox's way in. The zero value is none.
type sandboxPorts struct{}
