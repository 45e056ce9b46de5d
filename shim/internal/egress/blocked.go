package egress

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/shim/internal/gateway"
)

const (
	// Hosts to remember: in all, and below one domain, so that a flood of names
	// made up there displaces no other.
	maxRemembered, maxPerDomain = 1024, 32
	// maxListed bounds what one call is told.
	maxListed = 64
	maxName   = 256
)

// BlockedSince lists the hosts refused from then until now, each as it would be
// allowed. Of too many it gives the first and the last.
func (g *Gateway) BlockedSince(then time.Time) []string {
	if p := g.process.Load(); p != nil {
		p.ask(gateway.Command{}, nil) // without an answer, what has been read must do
	}
	return g.blocked.since(then)
}

// blockedHosts holds the latest refusal of each host, oldest first.
type blockedHosts struct {
	mu   sync.Mutex // guards list
	list []blockedHost
}

type blockedHost struct {
	name, domain string
	at           time.Time
}

func (b *blockedHosts) add(e gateway.Event) {
	host := blockedHost{name: safetext.Line(clipName(e.Host)), at: e.At}
	host.domain = audit.Domain(host.name)
	if e.Port != 0 {
		host.name = profiles.Destination{Host: host.name, Port: e.Port}.String()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.list = slices.DeleteFunc(b.list, func(old blockedHost) bool { return old.name == host.name })
	oldest, siblings := 0, 0
	for i, old := range slices.Backward(b.list) {
		if old.domain == host.domain {
			oldest, siblings = i, siblings+1
		}
	}
	if siblings >= maxPerDomain {
		b.list = slices.Delete(b.list, oldest, oldest+1)
	} else if len(b.list) >= maxRemembered {
		b.list = slices.Delete(b.list, 0, 1)
	}
	b.list = append(b.list, host)
}

func (b *blockedHosts) since(then time.Time) (names []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, host := range b.list {
		if !host.at.Before(then) {
			names = append(names, host.name)
		}
	}
	if len(names) > maxListed {
		return slices.Delete(names, maxListed/2, len(names)-maxListed/2)
	}
	return names
}

func clipName(name string) string { return strings.Clone(name[:min(len(name), maxName)]) }
