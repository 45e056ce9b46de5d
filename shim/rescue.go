package shim

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/containerd/log"

	"github.com/bellglass/bellglass/shim/internal/memory"
	"github.com/bellglass/bellglass/shim/internal/runsc"
	"github.com/bellglass/bellglass/shim/internal/trace"
)

// maxKills bounds one rescue.
const maxKills = 32

var errNoHog = errors.New("no process is left whose end would free memory")

// enrol lets the memory guard find the container's processes.
func (c *container) enrol(context.Context) error {
	box := c.sandbox
	box.mu.Lock()
	defer box.mu.Unlock()
	box.containers[c] = true
	c.undo.armSure(func() {
		box.mu.Lock()
		defer box.mu.Unlock()
		delete(box.containers, c)
	})
	return nil
}

func (s *sandbox) allContainers() []*container {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.containers))
}

// rescue ends hogs until the sandbox is within its limit. Failing that it ends
// the sandbox, which must never be left to stall.
func (g *memoryGuard) rescue() {
	// gVisor's answers are large. Not at once, since the next hog would run unwatched meanwhile.
	defer g.tidy.Reset(time.Second)
	box := g.root.sandbox
	r := &rescue{guard: g, box: box, loan: memory.Loan{From: box.cgroup}, tries: map[memory.Party]int{}}
	err := r.run()
	if err == nil || box.killed.Load() || box.endsSoon() {
		return
	}
	log.L.WithError(err).Warn("out of memory; ending the whole sandbox")
	g.reportKill(nil, 0)
	box.killBecause(box.outOfMemory())
}

type rescue struct {
	guard   *memoryGuard
	box     *sandbox
	loan    memory.Loan
	control *runsc.Control
	// stalled is set if the sandbox was, when it was last held still.
	stalled bool
	// tries counts the kills of each party. One that keeps taking what they free ends whole.
	tries map[memory.Party]int
	// dying are the processes that were killed, the last of them at killedAt and in the lineup atKill.
	dying    []int32
	killedAt time.Time
	atKill   memory.Lineup
}

func (r *rescue) run() error {
	r.loan.Abort = func() {} // to connect has a deadline of its own
	if err := r.loan.During(func() (err error) {
		r.control, err = r.box.runtime.Control(r.box.alive, r.box.id)
		return err
	}); err != nil {
		return err
	}
	defer r.control.Close()
	r.loan.Abort = r.control.Close
	for range maxKills {
		if done, err := r.try(); done || err != nil {
			return err
		}
	}
	return errNoHog
}

// try keeps a client's pause away: under that, nothing that is killed could end.
func (r *rescue) try() (done bool, err error) {
	box := r.box
	for box.pausing.RLock(); box.paused.Load(); box.pausing.RLock() {
		box.pausing.RUnlock()
		if box.endsWithin(50 * time.Millisecond) {
			return true, nil
		}
	}
	defer box.pausing.RUnlock()
	if err = r.endHog(); err != nil || box.killed.Load() {
		return true, err
	}
	return r.loan.AwaitEnd(r.isDying) && r.loan.Repay(), nil
}

// endHog ends the one party that holds enough to be the hog. Among several, it
// lets the sandbox take a little more, and ends the one that takes it. After
// a kill, it ends all that have grown on: one by one, each would take what the
// last has freed, up to the kernel's own limit.
func (r *rescue) endHog() error {
	var earlier memory.Lineup
	var undecided bool
	judge := func() error {
		r.box.cgroup.Shed()
		held, _ := r.box.cgroup.Held()
		lineup, owners, err := r.weigh(held)
		suspects, hogs := lineup.Suspects(held, earlier), lineup.Racers(held, r.atKill)
		switch undecided = false; {
		case err != nil:
			return err
		case memory.HasRoom(r.box.cgroup) && !r.stalled: // some has been freed meanwhile
			return nil
		case len(hogs) > 0, r.isDying(): // only the racers, if any
		case len(suspects) == 0:
			return errNoHog
		case len(suspects) == 1 || earlier != nil:
			hogs = suspects[:1]
		default:
			earlier, undecided = lineup, true
		}
		for _, hog := range hogs {
			if r.box.killed.Load() {
				break
			}
			r.killedAt, r.atKill = time.Now(), lineup
			if err := r.kill(hog, owners[hog.Call]); err != nil {
				return err
			}
		}
		return nil
	}
	for {
		if err := r.loan.During(func() error {
			return r.control.WhileStill(func() error {
				r.stalled = r.box.cgroup.Stalled()
				return r.loan.InFull(judge)
			})
		}); err != nil || !undecided {
			return err
		}
		r.loan.AwaitGrowth()
	}
}

// weigh also returns the process of each call that the shim still holds.
func (r *rescue) weigh(held int64) (memory.Lineup, map[*trace.Call]*process, error) {
	listed, err := r.control.List("")
	if err != nil {
		return nil, nil, err
	}
	weighed, err := r.control.Weigh()
	weighed = memory.AddUnweighed(weighed, listed, held)
	owners, began := map[*trace.Call]*process{}, map[*trace.Call]time.Time{}
	for _, c := range r.box.allContainers() {
		for _, p := range append(c.allExecs(), c.init) {
			state := p.state()
			if state.call == nil {
				continue
			}
			if owners[state.call] = p; p != c.init && !state.stopped() {
				began[state.call] = state.startedAt
			}
		}
	}
	return memory.NewLineup(weighed, r.box.watcher.Census(listed).Calls, began), owners, err
}

// kill is called while all is still.
func (r *rescue) kill(hog memory.Suspect, owner *process) error {
	r.tries[hog.Party]++
	victims := hog.Victims(r.tries[hog.Party] > 2)
	isFirst := owner != nil && owner == owner.container.init && victims[0].Parent == 0
	if hog.IsExec() || isFirst {
		owner.condemn(r.box.outOfMemory())
	}
	r.guard.reportKill(owner, victims[0].PID)
	for _, victim := range victims {
		r.dying = append(r.dying, victim.PID)
	}
	switch {
	case hog.IsExec():
		_, err := owner.kind.(*execProcess).tree(r.control).kill() // its own end waits for the rest
		return err
	case isFirst && owner.isSandbox:
		r.box.killBecause(r.box.outOfMemory())
		return nil
	}
	for _, c := range r.box.allContainers() {
		for _, victim := range victims {
			if _, err := r.control.Kill(c.id, victim.PID); err != nil { // only its own container finds it
				return err
			}
		}
	}
	return nil
}

// isDying holds while a killed process has time left to let go of its memory.
func (r *rescue) isDying() bool {
	if time.Since(r.killedAt) > deathPatience {
		return false
	}
	alive := r.box.watcher.Census(nil).Calls
	return slices.ContainsFunc(r.dying, func(pid int32) bool { return alive[pid] != nil })
}
