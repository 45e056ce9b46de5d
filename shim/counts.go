package shim

import (
	"context"
	"errors"
	"time"

	"github.com/containerd/log"

	"github.com/bellglass/bellglass/internal/tally"
	"github.com/bellglass/bellglass/internal/userns"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/spec"
)

// counts are the machine's, for its metrics. Only Main sets them.
var counts *tally.Tally

func openCounts() {
	counts = tally.New(tally.Dir(userns.Rootless()), func(err error) { log.L.WithError(err).Warn("the metrics will miss what this shim does") })
}

// countRefusal takes any error that keeps a create or an exec from being approved.
func countRefusal(err error) {
	var reasons []wire.Denial
	if refused, ok := errors.AsType[*spec.Refusal](err); ok {
		reasons = refused.Reasons
	}
	counts.Refused(reasons)
}

// countCreate counts the sandbox whose first container c is, for as long as it lives.
func (c *container) countCreate(began time.Time) {
	if c.isRoot() {
		c.sandbox.createTook = time.Since(began)
		context.AfterFunc(c.sandbox.alive, counts.Hold())
	}
}

// countStart leaves out the time that the client let pass after the create.
func (c *container) countStart() {
	if c.isRoot() {
		counts.Started(c.sandbox.createTook + time.Since(c.init.state().startedAt))
	}
}

func (p *process) countEnd(ran bool, why wire.Reason) {
	what := tally.Exec
	if p == p.container.init {
		what = tally.Container
	}
	if !ran {
		why = wire.NotStarted
	}
	counts.Ended(what, why)
}

// countShimDeath counts a container that its shim did not live to see end.
func (r *record) countShimDeath() {
	if r.Exit == nil && r.Pid != 0 {
		counts.Ended(tally.Container, wire.SandboxFailed)
	}
}
