package shim

import (
	"errors"
	"strings"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/shim/internal/runsc"
	"github.com/bellglass/bellglass/spec"
)

// outcome says how a process ended, once all that it did is recorded.
func (p *process) outcome(status int) wire.Outcome {
	state := p.state()
	denied := p.container.sandbox.watcher.Settle(state.call)
	end := p.explain(state, status)
	end.ContainerID, end.ID, end.Denied = p.container.id, p.id, denied
	if state.running() {
		end.Blocked = p.container.sandbox.blockedSince(state.startedAt)
	}
	return end
}

func (p *process) explain(state processState, status int) wire.Outcome {
	c, box := p.container, p.container.sandbox
	// An exec dies with its container, and for the same reason.
	container := c.init.state()
	switch {
	case state.startError != nil:
		return failure(state.startError)
	case !state.running() || status != wire.StatusKilled && status != wire.StatusCrashed:
	case state.timedOut:
		return p.timeout.outcome()
	case container.timedOut:
		return c.init.timeout.outcome()
	case state.killed || container.killed:
	case box.oomKills() > state.oomKillsAtStart:
		return box.outOfMemory()
	case box.endsSoon() && box.failure != "":
		return wire.Outcome{Reason: wire.SandboxFailed, Detail: box.failure}
	case box.killed.Load():
	case state.lostRunsc:
		return wire.Outcome{Reason: wire.SandboxFailed, Detail: "the runsc that ran this command was ended from outside"}
	case c.gofer.Load().hasFailed():
		return wire.Outcome{Reason: wire.SandboxFailed, Detail: "gVisor's file server (the gofer) crashed or was ended from outside"}
	}
	return wire.Outcome{Reason: wire.Exited}
}

// failure is the outcome of a process that err kept from starting.
func failure(err error) wire.Outcome {
	if refused, ok := errors.AsType[*spec.Refusal](err); ok {
		return wire.Outcome{Reason: wire.Refused, Detail: safetext.Line("refused " + refused.Subject), Profile: refused.Profile, Denials: refused.Reasons}
	}
	if unloadable, ok := errors.AsType[*runsc.LoadError](err); ok {
		return wire.Outcome{Reason: wire.NotStarted, Detail: unloadable.Sentence, Status: unloadable.Status}
	}
	if coded, ok := errors.AsType[*codedError](err); ok {
		err = coded.error
	}
	flaw := withoutSettingsPlace(fault.Of(err))
	if flaw.Kind == fault.Refused {
		return wire.Outcome{Reason: wire.Refused, Detail: flaw.Error(), Fault: flaw}
	}
	return wire.Outcome{Reason: wire.NotStarted, Detail: flaw.Error(), Fault: flaw}
}

// withoutSettingsPlace rewords a fault in the runtime options' settings. A
// client wrote those, so its user knows neither their lines nor their keys.
func withoutSettingsPlace(flaw *fault.Error) *fault.Error {
	if flaw.File != "runtime options" {
		return flaw
	}
	return &fault.Error{Kind: fault.Refused, Cause: strings.TrimPrefix(flaw.Cause, "extends: "), Hint: flaw.Hint}
}
