package shim

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/containerd/log"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/shim/internal/egress"
	"github.com/bellglass/bellglass/shim/internal/gateway"
	"github.com/bellglass/bellglass/spec"
)

// sandboxEgress is a sandbox's way out. The zero value is none.
type sandboxEgress struct {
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
		Confine: func(pid int) error {
			if box.cgroup == nil {
				return nil
			}
			return box.cgroup.Join(pid)
		},
		Record: c.recordEgress,
		Died: func(reason string) {
			log.L.WithField("id", box.id).Error(reason)
			_ = c.recordEgress(gateway.Decision{Verdict: wire.Failed, Rule: "gateway", Detail: reason})
		},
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

// recordEgress names only the sandbox: the gateway cannot tell which of its
// processes a packet came from. It fails only where the log is required.
func (c *container) recordEgress(d gateway.Decision) error {
	reasons := c.trail.announce(audit.Record{
		Event: audit.Egress, Origin: c.sandbox.origin,
		Host: d.Host, Port: d.Port, Verdict: wire.Verdict(d.Verdict), Rule: d.Rule, Detail: d.Detail, Request: d.Request, Sent: d.Sent, Received: d.Received,
	})
	if len(reasons) > 0 {
		return errors.New(reasons[0].Cause)
	}
	return nil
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
func (s *sandbox) blockedSince(time.Time) []string { return nil }

// changeEgress takes an update that is about hosts, and not about limits.
func (c *container) changeEgress(context.Context, *anypb.Any) (taken bool, err error) {
	return false, nil
}
