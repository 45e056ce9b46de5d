package shim

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/internal/wire/inside"
	"github.com/bellglass/bellglass/shim/internal/runsc"
	"github.com/bellglass/bellglass/spec"
)

var (
	killed       = wire.Outcome{Reason: wire.Killed, Detail: "killed on request"}
	cancelled    = wire.Outcome{Reason: wire.Cancelled, Detail: "cancelled, as its caller gave up or went away"}
	unresponsive = wire.Outcome{Reason: wire.SandboxFailed, Detail: "the sandbox did not answer, and so was ended"}
)

// outcome says how a process ended, once all that it did is recorded.
func (p *process) outcome(status int) wire.Outcome {
	box := p.container.sandbox
	denied := box.watcher.Settle(p.state().call)
	state := p.state()
	end := p.explain(state, status)
	end.ContainerID, end.ID, end.Denied, end.MemoryKills = p.container.id, p.id, denied, state.memoryKills
	if end.Reason == wire.OutOfMemory {
		end.MemoryKills = max(end.MemoryKills, 1)
	}
	if state.running() {
		end.Blocked = box.blockedSince(state.startedAt)
		if c := p.container; p != c.init && inside.IsInit(c.hardened.Spec.Process.Args) {
			end.DeniedToJobs = box.watcher.DeniedSince(c.init.state().call, state.startedAt)
		}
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
	case state.doom != nil && status == wire.StatusKilled:
		return *state.doom
	case container.doom != nil && container.doom.Reason != wire.Cancelled && container.doom.Reason != wire.Idle:
		return *container.doom
	case box.doom.Load() != nil:
		return *box.doom.Load()
	case box.kernelKills() > state.kernelKillsAtStart:
		return box.outOfMemory()
	case box.endsSoon() && box.failure != "":
		return wire.Outcome{Reason: wire.SandboxFailed, Detail: box.failure}
	case box.killed.Load():
		return killed
	case state.lostRunsc:
		return wire.Outcome{Reason: wire.SandboxFailed, Detail: "the runsc that ran this command was ended from outside"}
	case c.gofer.Load().hasFailed():
		return wire.Outcome{Reason: wire.SandboxFailed, Detail: "gVisor's file server (the gofer) crashed or was ended from outside"}
	case state.memoryKills > 0 && status == wire.StatusKilled: // a shell passes on the status of its child
		return box.outOfMemory()
	}
	return wire.Outcome{Reason: wire.Exited}
}

// endsSoon covers the moment between a container's death and our learning of it.
func (c *container) endsSoon() bool {
	if !c.sandbox.endsSoon() && !c.isEnding() {
		return false
	}
	select {
	case <-c.ended:
	case <-time.After(execGrace / 2):
	}
	return true
}

func (c *container) isEnding() bool {
	select {
	case <-c.ended:
		return true
	default:
		return c.init.state().doom != nil || !c.sandbox.isAlive()
	}
}

// ending says why a container that isEnding does so.
func (c *container) ending() *wire.Ending {
	if end := c.end.Load(); end != nil {
		return end
	}
	state := c.init.state()
	if state.doom != nil {
		return endingOf(*state.doom, wire.StatusKilled)
	}
	c.endsSoon()
	state = c.init.state()
	return endingOf(c.init.explain(state, state.exitStatus), state.exitStatus)
}

func endingOf(end wire.Outcome, status int) *wire.Ending {
	return &wire.Ending{Reason: end.Reason, Detail: cmp.Or(end.Detail, fmt.Sprint("its first process exited with status ", status))}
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
	if ended, ok := errors.AsType[*endedError](err); ok {
		return wire.Outcome{Reason: wire.NotStarted, Detail: ended.Error(), Fault: fault.Of(ended), ContainerEnd: ended.Ending}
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
