// Package gateway is a sandbox's only neighbour: it answers DNS for the allowed
// names with stand-in addresses, and carries TCP from those to the real hosts.
//
// It parses hostile bytes, so it runs as a process of its own, with no
// privilege. Its listening sockets lie in a network namespace that has no route
// out; if it stops, nothing passes. gateway.go holds the order of the checks.
package gateway

import (
	"net/netip"
	"time"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
)

// ProcessName is the first argument with which the shim runs itself as a gateway.
const ProcessName = "bellglass-gateway"

// The descriptors that the process inherits. A listener for each port follows.
const (
	// controlFD brings Settings and then Commands, and takes Events, as JSON. Its end is ours.
	controlFD = 3 + iota
	dnsFD
	// attemptsFD is a raw socket that sees the first packet of each connection.
	attemptsFD
	firstListenerFD
)

// Settings is all that a gateway knows.
type Settings struct {
	Policy profiles.Egress
	// Listeners counts the inherited TCP sockets.
	Listeners int
	// ID is the uid and gid to run as.
	ID int
	// HostAddresses are the machine's own, which the gateway's namespace may lack.
	HostAddresses []netip.Addr
	// StandIns, unless nil, is the range of the addresses that names get, in order. Names lists
	// those that earlier gateways of the sandbox gave out.
	StandIns *netip.Prefix
	Names    []Name
	// Identity stands for the hosts of Policy.Hosts. Authorities, in PEM, are
	// trusted besides the system's.
	Identity    Identity
	Authorities []byte
	Proxy       profiles.Proxy
	// Secrets holds the content of each file that Policy and Proxy name.
	Secrets map[string]string
}

// Command is a message from the shim. When it has taken effect, and all that
// happened before is reported, an Event with the same Mark follows.
type Command struct {
	Mark uint64
	// Listen says that a listener for one more port comes along.
	Listen bool   `json:",omitempty"`
	Reach  *Reach `json:",omitempty"`
}

// Reach replaces the settings that can change.
type Reach struct {
	Allow         []profiles.Destination
	HostAddresses []netip.Addr
}

// Decision is one entry for the audit log.
type Decision struct {
	Host    string
	Port    uint16
	Verdict wire.Verdict
	// Rule is the rule that blocked, or the profile's entry that allowed.
	Rule string
	// Detail may quote the sandbox, but never a server, which could echo a secret.
	Detail string
	// Request is the method and path that a request rule would have to allow.
	Request string `json:",omitempty"`
	// Sent and Received count bytes as the sandbox saw them.
	Sent, Received int64
}

// Event is a message to the shim. The first is empty, and says that the gateway
// is confined and serving, unless it has an Error.
type Event struct {
	Decision
	Error string `json:",omitempty"`
	// Connection numbers a connection that is announced twice: as Open before
	// any byte passes, and with its counts at the end.
	Connection uint64 `json:",omitempty"`
	Open       bool   `json:",omitempty"`
	// At is when it happened, which may be well before the shim reads it.
	At time.Time
	// Repeat marks a refusal that is on record already.
	Repeat bool `json:",omitempty"`
	// With one of these there is no Decision.
	Named *Name  `json:",omitempty"`
	Mark  uint64 `json:",omitempty"`
}
