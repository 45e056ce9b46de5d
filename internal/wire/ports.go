package wire

// AnnotationPorts picks, for a pod, among the ports that its profile offers. It is untrusted.
const AnnotationPorts = "io.bellglass.ports"

// The link by which the shim reaches the ports that a sandbox publishes.
const (
	// PortsLink is its name inside.
	PortsLink = "ports"
	// PortsPeer is the only address that it leads to. A server sees every client as that.
	PortsPeer = "198.18.0.5"
)
