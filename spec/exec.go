package spec

import (
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
)

// Exec is a hardened process to start in a running container.
type Exec struct {
	Process *specs.Process
	Changes []wire.Change
	// Timeout is the exec's own limit. Zero: it may run as long as its container.
	Timeout time.Duration
	// KeepsBackground spares its children if it ends before that.
	KeepsBackground bool
	// NoNotice keeps the reason for its end out of its output.
	NoNotice bool
}

// HardenExec applies the process rules to an exec. Engines build an exec from
// the spec that they stored, so it asks again for all that Harden took away.
// Its error is a *Refusal.
func (r *Result) HardenExec(in *specs.Process) (*Exec, error) {
	var v verdict
	if in == nil {
		in = &specs.Process{}
	}
	out := &specs.Process{User: v.nonRoot(in.User)}
	v.unprivilege(in, out)
	timeout := v.copyCommand(in, out, r)
	v.checkCommand(out, r)
	if len(v.reasons) > 0 {
		return nil, r.RefuseExec(v.reasons)
	}
	return &Exec{
		Process: out, Changes: v.changes, Timeout: timeout,
		KeepsBackground: environment(in.Env).get(wire.EnvKeepBackground) != "", NoNotice: wantsNoNotice(in),
	}, nil
}
