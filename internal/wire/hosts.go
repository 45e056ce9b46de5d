package wire

import (
	"github.com/containerd/typeurl/v2"

	"github.com/bellglass/bellglass/internal/fault"
)

// HostsTopic is the containerd topic of Hosts.
const HostsTopic = "/tasks/bellglass/hosts"

// HostsChange travels in a task's update, in place of its limits. It is as
// trusted as the runtime options. An empty one only asks for the Hosts.
type HostsChange struct {
	// ID is chosen by the client, to know its answer by.
	ID string `json:"id"`
	// RemoveAll and Remove apply before Add.
	RemoveAll bool     `json:"remove_all,omitempty"`
	Remove    []string `json:"remove,omitempty"`
	Add       []string `json:"add,omitempty"`
}

// Hosts is the event that answers a HostsChange, since an update returns nothing.
type Hosts struct {
	ID    string   `json:"id"`
	Allow []string `json:"allow,omitempty"`
	// Outage says why none of them can be reached just now.
	Outage string `json:"outage,omitempty"`
	// Fault says why nothing was changed.
	Fault *fault.Error `json:"fault,omitempty"`
}

func init() {
	typeurl.Register(&HostsChange{}, "bellglass.io", "v1", "HostsChange")
	typeurl.Register(&Hosts{}, "bellglass.io", "v1", "Hosts")
}
