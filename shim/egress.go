package shim

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/containerd/log"
	"github.com/containerd/typeurl/v2"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/shim/internal/egress"
	"github.com/bellglass/bellglass/shim/internal/gateway"
	"github.com/bellglass/bellglass/spec"
)

// sandboxEgress is a sandbox's way out. The zero value is none.
type sandboxEgress struct {
	// policy is that of the start.
	policy  profiles.Egress
	gateway *egress.Gateway
}

// runAsGatewayIfAsked does not return in a process that is to be a gateway.
func runAsGatewayIfAsked() {
	if os.Args[0] == gateway.ProcessName {
		gateway.Main()
	}
}

// startGateway makes the network that the spec of a sandbox with egress names.
func (c *container) startGateway(context.Context) error {
	if c.hardened.Egress == nil {
		return nil
	}
	box := c.sandbox
	running, err := egress.Start(egress.Options{
		Egress: c.hardened.Egress, Config: &box.config.Egress, Root: filepath.Join(workDir(c.bundle), "gateway"),
		Earlier: c.keeping.earlierEgress(),
		Confine: func(pid int) error {
			if box.cgroup == nil {
				return nil
			}
			return box.cgroup.Join(pid)
		},
		Record: func(d gateway.Decision) error {
			box.watcher.CatchUp() // a program's variables tell what is secret in its request
			if reasons := c.trail.offer(c.egressRecord(d)); reasons != nil {
				return errors.New(reasons[0].Cause)
			}
			counts.Judged(d.Verdict, d.Rule)
			return nil
		},
		Lost: func(d gateway.Decision) {
			counts.Judged(d.Verdict, d.Rule)
			c.trail.write(c.egressRecord(d))
		},
		Warn: func(reason string) { log.L.WithField("id", box.id).Error(reason) },
	})
	if err != nil {
		return because("cannot set up egress", err)
	}
	box.undo.armSure(running.Close)
	// A sandbox that has ended may wait long for its delete.
	context.AfterFunc(box.alive, running.Close)
	box.egress, box.runtime.Networked = sandboxEgress{c.hardened.Egress.Policy, running}, true
	return os.Symlink(running.Namespace(), spec.NetworkPath(c.bundle))
}

// egressRecord names only the sandbox: the gateway cannot tell which of its
// processes a packet came from.
func (c *container) egressRecord(d gateway.Decision) audit.Record {
	return audit.Record{
		Event: audit.Egress, Origin: c.sandbox.origin,
		Host: d.Host, Port: d.Port, Verdict: d.Verdict, Rule: d.Rule, Detail: d.Detail, Request: d.Request, Sent: d.Sent, Received: d.Received,
	}
}

func (c *container) awaitGateway(context.Context) error {
	if c.hardened.Egress == nil {
		return nil
	}
	if err := c.sandbox.egress.gateway.Ready(); err != nil {
		return because("cannot set up egress", err)
	}
	return nil
}

// blockedSince lists the hosts that the gateway has refused since then.
func (s *sandbox) blockedSince(then time.Time) []string {
	if s.egress.gateway == nil {
		return nil
	}
	return s.egress.gateway.BlockedSince(then)
}

// changeEgress takes an update that is about hosts, and not about limits.
func (c *container) changeEgress(ctx context.Context, update *anypb.Any) (taken bool, err error) {
	var change wire.HostsChange
	if update == nil || !typeurl.Is(update, &change) {
		return false, nil
	}
	if err := typeurl.UnmarshalTo(update, &change); err != nil {
		return true, because("the change of hosts is not valid", err)
	}
	answer := wire.Hosts{ID: change.ID}
	// A suspend that has noted the hosts would forget the change, and the resume open them again.
	c.sandbox.pausing.RLock()
	allow, err := c.changeHosts(change)
	c.sandbox.pausing.RUnlock()
	if err != nil {
		answer.Fault = fault.Of(err)
	} else if running := c.sandbox.egress.gateway; running != nil {
		answer.Allow, answer.Outage = namesOf(allow), running.Outage()
	}
	c.events.publish(wire.HostsTopic, &answer)
	c.events.flushBriefly(ctx)
	return true, err
}

func (c *container) changeHosts(change wire.HostsChange) ([]profiles.Destination, error) {
	box := c.sandbox
	config := &box.config.Egress
	switch {
	case !box.isAlive() || box.killed.Load():
		return nil, fault.Refusef("start another", "the sandbox has ended")
	case box.egress.gateway == nil && len(change.Add) > 0:
		return nil, fault.Refusef("start it with --allow HOST; you can then close all hosts with --none, and open any later",
			"the sandbox was started with no hosts, and so has no network to open")
	case box.egress.gateway == nil:
		return config.Close(nil, change.Remove)
	}
	unprepared := maps.Clone(box.profile.Egress.Hosts)
	maps.DeleteFunc(unprepared, func(host string, _ profiles.HostRules) bool { return box.egress.policy.Opens(host) })
	return box.egress.gateway.Change(func(old []profiles.Destination) ([]profiles.Destination, error) {
		allow, err := config.Close(old, change.Remove)
		if change.RemoveAll {
			allow = nil
		}
		if err == nil {
			allow, err = config.Open(allow, change.Add, unprepared)
		}
		if err != nil {
			return nil, err
		}
		return allow, c.recordHosts(old, allow)
	})
}

// recordHosts fails if hosts are to open and the log cannot say so. To close is always safe.
func (c *container) recordHosts(old, allow []profiles.Destination) error {
	var parts []string
	list := func(verb string, these, without []profiles.Destination) bool {
		these = slices.DeleteFunc(slices.Clone(these), func(d profiles.Destination) bool { return slices.Contains(without, d) })
		// A record has room for three of the longest names.
		for some := range slices.Chunk(namesOf(these), 3) {
			parts = append(parts, verb+" "+strings.Join(some, ", "))
		}
		return len(these) > 0
	}
	list("closed", old, allow)
	opens := list("opened", allow, old)
	for _, detail := range parts {
		if reasons := c.trail.announce(audit.Record{Event: audit.Hosts, Origin: c.sandbox.origin, Detail: detail}); reasons != nil && opens {
			return fault.Failf(reasons[0].Hint, "%s", reasons[0].Cause)
		}
	}
	return nil
}

func namesOf(destinations []profiles.Destination) (names []string) {
	for _, d := range destinations {
		names = append(names, d.String())
	}
	return names
}
