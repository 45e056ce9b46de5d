package gateway

import (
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
	// maxNames bounds the table. An address is never reused, so that a client's
	// cache can never lead to another host.
	maxNames    = 16384
	maxQuery    = 1232
	answerTTL   = 300
	repeatQuiet = time.Second
)

// firstStandIn lies in the range kept for benchmarks, which no real host has.
var firstStandIn = netip.AddrFrom4([4]byte{198, 19, 0, 1})

// names gives each name that was looked up an address of its own.
type names struct {
	mu        sync.Mutex // guards the rest
	addresses map[string]netip.Addr
	hosts     map[netip.Addr]string
	next      netip.Addr
}

func (n *names) standIn(host string) (netip.Addr, bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.addresses == nil {
		n.addresses, n.hosts, n.next = map[string]netip.Addr{}, map[netip.Addr]string{}, firstStandIn
	}
	if _, known := n.addresses[host]; !known && len(n.addresses) < maxNames {
		n.addresses[host], n.hosts[n.next] = n.next, host
		n.next = n.next.Next()
	}
	address, ok := n.addresses[host]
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
	switch {
	case !ok || !g.Policy.Opens(host):
		message.RCode, refused = dnsmessage.RCodeNameError, block(wire.EgressNotAllowed, "")
	case question.Type == dnsmessage.TypeA && question.Class == dnsmessage.ClassINET:
		address, ok := g.names.standIn(host)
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
