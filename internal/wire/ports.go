package wire

// The link by which the shim reaches the ports that a sandbox publishes.
const (
	// PortsLink is its name inside.
	PortsLink = "ports"
	// PortsPeer is the only address that it leads to. A server sees every client as that.
	PortsPeer = "198.18.0.5"
)
