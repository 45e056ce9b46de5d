package install

import (
	"context"
	"errors"
	"slices"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/install/containerd"
	"github.com/bellglass/bellglass/internal/fault"
)

// planRestart restarts containerd if it does not yet run on the planned config.
func (p *plan) planRestart(ctx context.Context, wantHandler bool) {
	if !p.daemon.Running {
		return
	}
	handlers, err := p.daemon.Handlers(ctx)
	if errors.Is(err, containerd.ErrNoCRI) {
		return
	}
	if err == nil && !p.configChanged && slices.Contains(handlers, handlerName) == wantHandler {
		return
	}
	command := p.RestartCommand
	if command == "" {
		command = p.daemon.RestartCommand()
	}
	if p.NoRestart || command == "" {
		p.notef("restart containerd for Kubernetes to see the change (--restart-command has it done for you)")
		return
	}
	p.steps = append(p.steps, step{
		summary: "restart containerd: " + command,
		do: func(ctx context.Context) error {
			p.afterUndo = append(p.afterUndo, func(ctx context.Context) error { return p.daemon.Restart(ctx, command, p.RestartTimeout) })
			if err := p.daemon.Restart(ctx, command, p.RestartTimeout); err != nil {
				return err
			}
			return p.expectHandler(ctx, wantHandler)
		},
	})
}

func (p *plan) expectHandler(ctx context.Context, want bool) error {
	handlers, err := p.daemon.Handlers(ctx)
	switch has := slices.Contains(handlers, handlerName); {
	case err != nil:
		return fault.Failf("name kubelet's containerd with --address", "%w at %s", err, p.daemon.Address)
	case want && !has:
		return fault.Failf("check that it reads "+p.daemon.Config+" (--containerd-config) and was restarted (--restart-command)",
			"the running containerd has no handler %q", handlerName)
	case !want && has:
		p.notef("containerd still has a handler %q that bellglass install did not add", handlerName)
	}
	return nil
}
