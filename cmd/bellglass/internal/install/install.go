// Package install puts bellglass on a machine and takes it off again.
//
// Both work in two steps. A plan lists every change and has containerd judge
// the config that would result, touching nothing; a dry run stops there. Then
// the changes are made one by one, each with its undo armed.
package install

import (
	"context"
	"io"
	"time"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/install/containerd"
	"github.com/bellglass/bellglass/internal/daemon"
	"github.com/bellglass/bellglass/internal/fault"
)

const handlerName = "bellglass"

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
	// Account, if not nil, is filled with what Out is told in words.
	Account *Account
}

// Account lists the steps that were begun, or in a dry run would be.
type Account struct {
	Steps []Step   `json:"steps"`
	Notes []string `json:"notes"`
}

// Step is one change to the machine, or one check of it.
type Step struct {
	Summary string `json:"summary"`
	Diff    string `json:"diff,omitempty"`
}

// Options says what Install puts on the Target.
type Options struct {
	Target
	// From holds the programs. Settings, if set, holds config.toml and profiles/.
	From, Settings string
	AllowMounts    []string
	NerdctlDefault bool
	// Docker registers the runtime with Docker too.
	Docker bool
	// Check, if not nil, tries the new shim before anything is switched over.
	Check func(ctx context.Context, d *daemon.Daemon, shim string) error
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
	return p.install(ctx, o, programs, settings)
}

func (p *plan) install(ctx context.Context, o Options, programs release, settings settings) error {
	config, err := p.planSettings(settings, o.AllowMounts)
	if err != nil {
		return err
	}
	shim, err := p.planRelease(programs, config)
	if err != nil {
		return err
	}
	if o.Check != nil {
		p.steps = append(p.steps, step{
			summary: "start a sandbox and check its controls from inside",
			do: func(ctx context.Context) error {
				if !p.daemon.Running {
					return fault.Failf("start it, or name its socket with --address", "--check needs a running containerd")
				}
				return o.Check(ctx, &p.daemon.Daemon, shim.file)
			},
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
	if err := p.planDocker(ctx, o.Docker, shim.stable); err != nil {
		return err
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
	return p.uninstall(ctx)
}

func (p *plan) uninstall(ctx context.Context) error {
	// The handler goes first, so that it never names a program that is gone.
	if err := p.planHandlerRemoval(); err != nil {
		return err
	}
	if p.configChanged {
		p.planRestart(ctx, false)
	}
	if err := p.planDockerRemoval(ctx); err != nil {
		return err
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
