// Package install puts bellglass on a machine and takes it off again.
//
// Both work in two steps. A plan lists every change and has containerd judge
// the config that would result, touching nothing; a dry run stops there. Then
// the changes are made one by one, each with its undo armed.
package install

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/install/containerd"
)

const (
	runtimeName = "io.containerd.bellglass.v1"
	shimName    = "containerd-shim-bellglass-v1"
	handlerName = "bellglass"
)

// Target says where to work and how to restart containerd. Install and
// Uninstall share it.
type Target struct {
	// HostRoot is where the machine's root is mounted, for a caller in a
	// container. The whole process moves into it for good.
	HostRoot       string
	Prefix         string
	Containerd     containerd.Hints
	RestartCommand string
	RestartTimeout time.Duration
	NoRestart      bool
	DryRun         bool
	Out            io.Writer
}

// Options says what Install puts on the Target.
type Options struct {
	Target
	// From holds the programs. Settings, if set, holds config.toml and profiles/.
	From, Settings string
	AllowMounts    []string
	NerdctlDefault bool
	// Check runs the probe in a sandbox before anything is switched over.
	Check bool
	// RequireHandler fails unless kubelet can use the handler in the end.
	RequireHandler bool
}

// Install places the programs and registers the runtime. On failure the
// machine is left as it was.
func Install(ctx context.Context, o Options) error {
	// The sources are in the caller's root, so they are opened before leaving it.
	programs, err := openRelease(o.From)
	if err != nil {
		return err
	}
	defer programs.close()
	settings, err := readSettings(o.Settings)
	if err != nil {
		return err
	}
	p, err := newPlan(ctx, o.Target)
	if err != nil {
		return err
	}
	defer p.unlock()

	config, err := p.planSettings(settings, o.AllowMounts)
	if err != nil {
		return err
	}
	shim, err := p.planRelease(programs, config)
	if err != nil {
		return err
	}
	if o.Check {
		p.steps = append(p.steps, step{
			summary: "start a sandbox and check its controls from inside",
			do:      func(ctx context.Context) error { return p.checkSandbox(ctx, shim.file, programs) },
		})
	}
	if err := p.planLinks(programs, shim); err != nil {
		return err
	}
	if o.NerdctlDefault {
		if err := p.planNerdctlWrapper(); err != nil {
			return err
		}
	}
	registered, err := p.planHandler(ctx, shim.stable)
	if err != nil {
		return err
	}
	if registered {
		p.planRestart(ctx, true)
	}
	if err := p.run(ctx, func(ctx context.Context) error {
		if !o.RequireHandler {
			return nil
		}
		return p.expectHandler(ctx, true)
	}); err != nil {
		return err
	}
	p.pruneReleases(shim.releaseDir)
	p.report("bellglass is installed.")
	return nil
}

// Uninstall takes back what Install did. A file that nobody has edited since
// gets its old bytes back; any other keeps the edits.
func Uninstall(ctx context.Context, t Target) error {
	p, err := newPlan(ctx, t)
	if err != nil {
		return err
	}
	defer p.unlock()
	// The handler goes first, so that it never names a program that is gone.
	if err := p.planHandlerRemoval(); err != nil {
		return err
	}
	if p.configChanged {
		p.planRestart(ctx, false)
	}
	for _, role := range []role{roleSettings, roleWrapper} {
		for _, path := range p.record.paths(role) {
			if err := p.planRestore(path); err != nil {
				return err
			}
		}
	}
	p.planUnlink()
	if err := p.run(ctx, nil); err != nil {
		return err
	}
	if kept := p.pruneReleases(""); !kept && !p.DryRun {
		p.record.erase()
	}
	p.report("bellglass is not installed.")
	return nil
}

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
			p.afterUndo = func(ctx context.Context) error { return p.daemon.Restart(ctx, command, p.RestartTimeout) }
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
		return fmt.Errorf("%w at %s: name kubelet's containerd with --address", err, p.daemon.Address)
	case want && !has:
		return fmt.Errorf("the running containerd has no handler %q: check that it reads %s (--containerd-config) and was restarted (--restart-command)",
			handlerName, p.daemon.Config)
	case !want && has:
		p.notef("containerd still has a handler %q that bellglass install did not add", handlerName)
	}
	return nil
}
