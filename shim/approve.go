package shim

import (
	"context"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/shim/internal/validator"
	"github.com/bellglass/bellglass/spec"
)

// approve is the last gate for a process that the rules have passed: the
// policy server must agree to it, and the audit log must take it.
func (c *container) approve(ctx context.Context, p *process, hardened *specs.Process, changes []wire.Change) error {
	box := c.sandbox
	r := audit.Record{Event: audit.Exec, Origin: p.origin, Profile: box.profile.Name, Args: hardened.Args, Changes: changes}
	refuse := c.hardened.RefuseExec
	if p == c.init {
		r.Event, r.Digest, r.Syscalls = audit.Create, box.profile.Digest(), string(box.profile.Audit.Syscalls)
		refuse = c.hardened.Refuse
	}
	var reasons []wire.Denial
	isPause := p == c.init && c.hardened.Role == spec.Pause
	for args := hardened.Args; args != nil && reasons == nil && !isPause; args = wire.Spawned(args) {
		reasons = validator.Check(ctx, box.config.Validator, validator.Input{
			Action: r.Event, Origin: p.origin, Image: c.image, Profile: r.Profile,
			Args: args, Cwd: hardened.Cwd, UID: hardened.User.UID, GID: hardened.User.GID,
		})
	}
	if reasons == nil {
		reasons = c.trail.announce(r)
	}
	if reasons != nil {
		return refuse(reasons)
	}
	return nil
}
