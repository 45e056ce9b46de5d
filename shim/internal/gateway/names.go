package gateway

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
)

const (
	// maxNames bounds the table. Beyond it each entry of the policy still has room
	// for namesPerEntry, so that names made up under one keep out no other's.
	maxNames      = 16384
	namesPerEntry = 16
	// MostNames is more than a gateway ever gives out.
	MostNames   = 1<<16 - 2
	maxQuery    = 1232
	answerTTL   = 300
	repeatQuiet = time.Second
)

// Name is a host that has a stand-in address, under an entry of the policy.
type Name struct{ Host, Entry string }

// names gives each name that was looked up an address of its own. None is ever
// reused, so that a client's cache can never lead to another host.
type names struct {
	mu        sync.Mutex // guards the rest
	addresses map[string]netip.Addr
	hosts     map[netip.Addr]string
	byEntry   map[string]int
	last      netip.Addr
}

// newNames gives the names of earlier gateways the addresses that they had.
func newNames(standIns *netip.Prefix, earlier []Name) *names {
	n := &names{
		addresses: map[string]netip.Addr{}, hosts: map[netip.Addr]string{}, byEntry: map[string]int{},
		last: cmp.Or(standIns, new(profiles.DefaultStandIns())).Addr(),
	}
	for _, name := range earlier {
		n.add(name)
	}
	return n
}

func (n *names) add(name Name) {
	n.last = n.last.Next()
	n.addresses[name.Host], n.hosts[n.last] = n.last, name.Host
	n.byEntry[name.Entry]++
}

// standIn tells the shim of a new name before the sandbox can hear of it.
func (g *gateway) standIn(name Name) (netip.Addr, bool) {
	n := g.names
	n.mu.Lock()
	_, known := n.addresses[name.Host]
	isNew := !known && (len(n.hosts) < maxNames || len(n.hosts) < MostNames && n.byEntry[name.Entry] < namesPerEntry)
	if isNew {
		n.add(name)
	}
	address, ok := n.addresses[name.Host]
	n.mu.Unlock()
	if isNew {
		g.report(Event{Named: &name})
	}
	return address, ok
}

func (n *names) behind(address netip.Addr) (string, bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	host, ok := n.hosts[address]
	return host, ok
}

func (g *gateway) answerLookups(socket net.PacketConn) {
	var lastHost string
	var lastTime time.Time
	query := make([]byte, maxQuery)
	for {
		n, client, err := socket.ReadFrom(query)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		reply, host, refused := g.answer(query[:n])
		// One lookup is several queries, for A and AAAA at the least.
		if refused != nil && (host != lastHost || time.Since(lastTime) > repeatQuiet) {
			lastHost, lastTime = host, time.Now()
			_ = g.refuse(target{Destination: profiles.Destination{Host: host}}, refused)
		} else if refused != nil {
			g.report(Event{Decision: Decision{Host: clip(host), Verdict: refused.verdict}, Repeat: true})
		}
		if reply != nil {
			_, _ = socket.WriteTo(reply, client) // a client asks again
		}
	}
}

// answer replies from the policy alone: no query ever goes further.
func (g *gateway) answer(query []byte) (reply []byte, host string, refused *refusal) {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil || header.Response || header.OpCode != 0 {
		return nil, "", nil
	}
	question, err := parser.Question()
	if err != nil {
		return nil, "", nil
	}
	message := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: header.ID, Response: true, Authoritative: true, RecursionDesired: header.RecursionDesired, RecursionAvailable: true},
		Questions: []dnsmessage.Question{question},
	}
	host, ok := profiles.NormalizeHost(question.Name.String())
	if !ok {
		host = strings.TrimSuffix(question.Name.String(), ".")
	}
	entry, open := g.allowed.Load().MatchAnyPort(host)
	switch {
	case !ok || !open:
		message.RCode, refused = dnsmessage.RCodeNameError, block(wire.EgressNotAllowed, "")
	case question.Type == dnsmessage.TypeA && question.Class == dnsmessage.ClassINET:
		address, ok := g.standIn(Name{host, entry.Host})
		if !ok {
			message.RCode, refused = dnsmessage.RCodeServerFailure, block(wire.EgressLimit, "too many names")
			break
		}
		message.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class, TTL: answerTTL},
			Body:   &dnsmessage.AResource{A: address.As4()},
		}}
	}
	reply, _ = message.Pack() // with no reply, the client times out
	return reply, host, refused
}
