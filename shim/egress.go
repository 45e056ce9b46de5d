package shim

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/containerd/log"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/shim/internal/egress"
	"github.com/bellglass/bellglass/shim/internal/gateway"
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

// prepareEgress completes the hardened spec of a container that may reach some
// hosts. For a sandbox's first container it starts the gateway.
func (c *container) prepareEgress() error {
	granted := c.hardened.Egress
	if granted == nil {
		return nil
	}
	if c.isRoot() {
		if err := c.startGateway(); err != nil {
			return fmt.Errorf("cannot set up egress: %w", err)
		}
	}
	for _, i := range granted.TrustFiles {
		file := &c.hardened.Files[i]
		file.Content = slices.Concat(file.Content, []byte("\n"), c.sandbox.egress.gateway.Authority)
	}
	return nil
}

func (c *container) startGateway() error {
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
		return err
	}
	box.egress = sandboxEgress{c.hardened.Egress.Policy, running}
	// A sandbox that has ended may wait long for its delete.
	context.AfterFunc(box.alive, running.Close)

	namespaces := c.hardened.Spec.Linux.Namespaces
	for i := range namespaces {
		if namespaces[i].Type == specs.NetworkNamespace {
			namespaces[i].Path, box.runtime.Networked = running.Namespace(), true
		}
	}
	return nil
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

// awaitEgress comes after runsc's create, which the gateway's start overlaps.
func (c *container) awaitEgress() error {
	if !c.isRoot() || c.sandbox.egress.gateway == nil {
		return nil
	}
	if err := c.sandbox.egress.gateway.Ready(); err != nil {
		return fmt.Errorf("cannot set up egress: %w", err)
	}
	return nil
}

func (e sandboxEgress) close() {
	if e.gateway != nil {
		e.gateway.Close()
	}
}
