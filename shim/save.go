package shim

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/containerd/log"
	"github.com/containerd/typeurl/v2"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/internal/wire/inside"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/shim/internal/catalog"
	"github.com/bellglass/bellglass/shim/internal/checkpoint"
	"github.com/bellglass/bellglass/shim/internal/runsc"
	"github.com/bellglass/bellglass/shim/internal/trace"
)

// callPatience is how long a save waits for the calls that are under way.
const callPatience = 2 * time.Second

var suspended = wire.Outcome{Reason: wire.Suspended, Detail: "suspended"}

// relays are the verbs of the helper that only carry bytes to or from a client.
var relays = []string{inside.Follow, "open", "attach", "dial"}

// keeping is what a kept sandbox needs in order to be saved and restored.
type keeping struct {
	// gate is held by a save, and shared to add an exec.
	gate    sync.RWMutex
	sentry  checkpoint.Sentry
	catalog catalog.Catalog
	restoration
}

// isKept holds for a sandbox whose first process is our own, with no streams that a restore would lose.
func (c *container) isKept() bool {
	e := c.init.endpoints
	return c.isRoot() && !c.sandbox.isPod && c.hardened.Docker == nil && c.hardened.IdleTimeout > 0 && e.Stdin == "" && !e.Terminal
}

// takeSave takes an update that asks for an image.
func (c *container) takeSave(ctx context.Context, update *anypb.Any) (taken bool, err error) {
	var asked wire.Save
	if update == nil || !typeurl.Is(update, &asked) {
		return false, nil
	}
	if err := typeurl.UnmarshalTo(update, &asked); err != nil {
		return true, because("the request to save is not valid", err)
	}
	// A client that leaves must not leave the sandbox half saved.
	if ctx = context.WithoutCancel(ctx); asked.Dir == "" {
		err = c.suspend(ctx)
	} else {
		err = c.save(ctx, asked.Dir, false)
	}
	if err != nil {
		c.events.publishFailure(ctx, c.id, asked.ID, err)
	}
	return true, err
}

// suspend saves the sandbox, and ends it. After an error it runs on.
func (c *container) suspend(ctx context.Context) error {
	own := c.sandbox.profile.Keeping.Suspension
	if own == "" {
		return fault.Refusef("start it with 'bellglass start'", "the sandbox has no folder to be suspended in")
	}
	err := c.save(ctx, filepath.Join(own, wire.SuspendedImage), true)
	if ended, ok := errors.AsType[*endedError](withoutCode(err)); err == nil || ok && ended.Reason == wire.Suspended {
		awaitAll(stopTimeout, c.init)
		return nil
	}
	return err
}

func withoutCode(err error) error {
	if coded, ok := errors.AsType[*codedError](err); ok {
		return coded.error
	}
	return err
}

// suspendIdle lets a sandbox that cannot be suspended run on, since to end it would lose it.
func (c *container) suspendIdle() {
	if err := c.suspend(context.Background()); err != nil {
		log.L.WithError(err).Warn("cannot suspend the idle sandbox")
		c.noteUse()
		return
	}
	// No client is there to end the shim, unless a call has come meanwhile and begins to resume.
	time.Sleep(time.Second)
	if c.sandbox.holds(c) {
		c.keeping.catalog.DeleteTask()
	}
}

func (s *sandbox) holds(c *container) bool { return slices.Contains(s.allContainers(), c) }

// save writes an image to dir. If it is the last, nothing runs after the instant that it shows.
func (c *container) save(ctx context.Context, dir string, isLast bool) (err error) {
	box := c.sandbox
	if !c.isKept() || !filepath.IsAbs(dir) {
		return fault.Refusef("start it with 'bellglass start'", "only a kept sandbox's processes can be saved")
	}
	c.keeping.gate.Lock()
	defer c.keeping.gate.Unlock()
	if err := c.checkRunning(); err != nil {
		return err
	}
	record := audit.Record{Event: audit.Save, Origin: c.init.origin, Detail: "saved its processes in " + dir}
	defer func() {
		if err != nil {
			err = because("cannot save its processes", withRoomHint(err))
			record.Detail = err.Error()
			c.trail.write(record)
		}
	}()
	build, err := c.keeping.sentry.Build()
	if err == nil {
		err = c.awaitCalls()
	}
	if err != nil {
		return err
	}
	still := standstill{box: box}
	defer still.end()
	if err := checkpoint.Write(dir, func(draft string) (checkpoint.State, error) {
		if !isLast {
			defer still.end() // it need not wait for the disk
		} else if err := c.saveScratch(ctx, filepath.Join(draft, checkpoint.Scratch)); err != nil {
			return checkpoint.State{}, err
		}
		state := checkpoint.State{GVisor: build, Layers: c.layerPlaces()}
		err := still.begin()
		if err == nil {
			err = c.describe(&state, still.control)
		}
		if err == nil {
			err = box.runtime.Checkpoint(ctx, c.id, draft)
		}
		if err == nil { // second, since the checkpoint writes out what gVisor has cached
			err = c.binds.SaveLayers(filepath.Join(draft, checkpoint.Layers))
		}
		return state, err
	}); err != nil {
		return err
	}
	c.trail.write(record)
	if c.noteUse(); isLast {
		c.init.end(suspended)
		box.endsWithin(stopTimeout)
	}
	return nil
}

// withRoomHint goes by the text, since that is all that gVisor passes on.
func withRoomHint(err error) error {
	if text := err.Error(); strings.Contains(text, "no space left") || strings.Contains(text, "quota exceeded") {
		return fault.Failf("make room for as much as the sandbox holds; it runs on meanwhile", "the disk is full")
	}
	return err
}

// standstill holds every process of a sandbox, and lends gVisor the memory for its own work.
type standstill struct {
	box     *sandbox
	control *runsc.Control
	release func()
}

func (s *standstill) begin() (err error) {
	s.release = s.box.shield()
	if s.control, err = s.box.runtime.Control(s.box.alive, s.box.id); err != nil {
		return err
	}
	if err = s.control.Pause(); err != nil {
		s.control.Close()
		s.control = nil
	}
	return err
}

func (s *standstill) end() {
	if s.control != nil {
		if err := s.control.Resume(); err != nil && !s.box.killed.Load() {
			log.L.WithError(err).Error("cannot let the sandbox run on; ending it")
			s.box.killBecause(unresponsive)
		}
		s.control.Close()
	}
	if s.release != nil {
		s.release()
	}
	*s = standstill{}
}

// shield keeps the memory guard from taking gVisor's own work for a hog's.
func (s *sandbox) shield() (release func()) {
	s.pausing.Lock()
	if s.cgroup == nil {
		return s.pausing.Unlock
	}
	_ = s.cgroup.Lend(1) // without it, gVisor only has less room
	return func() {
		_ = s.cgroup.Lend(0) // or the guard takes it back
		s.pausing.Unlock()
	}
}

// isRelay must not be asked of the first process.
func (p *process) isRelay() bool {
	args := p.kind.(*execProcess).hardened.Process.Args
	return inside.IsInit(args) && len(args) > 1 && slices.Contains(relays, args[1])
}

// awaitCalls refuses a call whose caller or timeout a restore would lose.
func (c *container) awaitCalls() error {
	for deadline := time.Now().Add(callPatience); ; time.Sleep(10 * time.Millisecond) {
		busy := slices.DeleteFunc(c.allExecs(), func(p *process) bool {
			state := p.state()
			return state.stopped() || state.running() && (p.isRelay() || state.detached && p.timeout.Time == 0)
		})
		if len(busy) == 0 {
			return nil
		} else if time.Now().After(deadline) {
			args := busy[0].kind.(*execProcess).hardened.Process.Args
			if started := inside.Started(args); started != nil {
				args = started
			}
			return fault.Refusef("let it end, or start it as a job with 'bellglass exec -d'", "a call still runs %s", safetext.Line(args[0]))
		}
	}
}

// describe needs a sandbox that is held still.
func (c *container) describe(state *checkpoint.State, control *runsc.Control) error {
	box := c.sandbox
	listed, err := control.List(c.id)
	if err != nil {
		return err
	}
	census, first := box.watcher.Census(listed), c.init.state()
	calls := map[*trace.Call]checkpoint.Call{}
	for _, l := range listed {
		owner := cmp.Or(census.Calls[l.PID], first.call)
		call, origin := calls[owner], box.watcher.OriginOf(owner)
		call.Exec, call.Trace, call.PIDs = origin.Exec, origin.Trace, append(call.PIDs, l.PID)
		if c.keeping.holders[l.PID] == owner {
			call.Holder = l.PID
		}
		calls[owner] = call
	}
	for _, p := range c.runningExecs() {
		if call, alive := calls[p.state().call]; alive {
			if call.IsRelay = p.isRelay(); !call.IsRelay {
				call.Holder = int32(p.kind.(*execProcess).guestPid)
			}
			calls[p.state().call] = call
		}
	}
	state.Calls, state.Ran = slices.Collect(maps.Values(calls)), c.keeping.ran+time.Since(first.startedAt)
	if gateway := box.egress.gateway; gateway != nil {
		state.Egress = gateway.Memory()
		_, _ = gateway.Change(func(now []profiles.Destination) ([]profiles.Destination, error) { // it only reads
			state.Opened, state.Closed = namesOf(without(now, box.egress.policy.Allow)), namesOf(without(box.egress.policy.Allow, now))
			state.Open = namesOf(now)
			return now, nil
		})
	}
	state.Secrets = c.trail.secrets().Save()
	state.Traits, err = c.traits()
	return err
}

func without(these, those []profiles.Destination) []profiles.Destination {
	return slices.DeleteFunc(slices.Clone(these), func(d profiles.Destination) bool { return slices.Contains(those, d) })
}
