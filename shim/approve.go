package shim

import (
	"context"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/internal/wire/inside"
	"github.com/bellglass/bellglass/shim/internal/validator"
	"github.com/bellglass/bellglass/spec"
)

// approve is the last gate for a process that the rules have passed: the
// policy server must agree to it, and the audit log must take r. It returns
// the reasons against.
func (c *container) approve(ctx context.Context, hardened *specs.Process, r audit.Record) []wire.Denial {
	r.Profile, r.Args = c.sandbox.profile.Name, hardened.Args
	isPause := r.Event == audit.Create && c.hardened.Role == spec.Pause
	for args := hardened.Args; args != nil && !isPause; args = inside.Started(args) {
		if reasons := validator.Check(ctx, c.sandbox.config.Validator, validator.Input{
			Action: r.Event, Origin: r.Origin, Image: c.image, Profile: r.Profile,
			Args: args, Cwd: hardened.Cwd, UID: hardened.User.UID, GID: hardened.User.GID,
			Restores: r.Event == audit.Create && c.keeping.hasProcesses(),
		}); reasons != nil {
			return reasons
		}
	}
	c.trail.secrets().LearnCall(hardened.Args, hardened.Env)
	if c.trail != nil && r.Event == audit.Exec && c.isCopyOut(hardened.Args) {
		c.trail.log.Rescue(r.Origin)
	}
	return c.trail.announce(r)
}

// isCopyOut holds only in a kept sandbox, whose client put the program there.
// A pod's author could put any at that path.
func (c *container) isCopyOut(args []string) bool {
	copier := wire.Init.Inside()
	return !c.sandbox.isPod && c.hardened.Spec.Process.Args[0] == copier && len(args) == 3 && args[0] == copier && args[1] == "pack"
}
