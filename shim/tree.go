package shim

import (
	"time"

	"github.com/bellglass/bellglass/shim/internal/runsc"
	"github.com/bellglass/bellglass/shim/internal/trace"
)

const (
	// chases is how often a tree may outgrow its kill before the sandbox is held still.
	chases = 3
	// deathPatience is how long killed processes get to end before they are left to it.
	deathPatience = 2 * time.Second
	// pidRange is where gVisor's pids wrap round.
	pidRange = 1 << 16
)

// A tree is an exec's first process, and all that descends from it.
type tree struct {
	box       *sandbox
	container string
	call      *trace.Call
	first     int32
	control   *runsc.Control
	// dying holds each process that has been dealt with: false if it had gone already.
	dying map[int32]bool
	// sealed is set once no further process can be its own.
	sealed bool
}

func (p *execProcess) tree(control *runsc.Control) *tree {
	return &tree{
		box: p.container.sandbox, container: p.container.id, call: p.state().call, first: int32(p.guestPid),
		control: control, dying: map[int32]bool{},
	}
}

// endTree kills all that is left of an exec, and waits until that has ended.
func (p *execProcess) endTree() error {
	box := p.container.sandbox
	control, err := box.runtime.Control(box.alive, box.id)
	if err != nil {
		return err
	}
	defer control.Close()
	return p.tree(control).end()
}

// A round is what one look at a tree found.
type round struct {
	// fresh processes had not been seen before. lingering ones are killed, but still there.
	fresh, lingering int
	lossy            bool
}

func (t *tree) end() error {
	// A process can fork until it has ended, so only a round that finds none proves the end.
	for chased, wait := 0, newPatience(); chased < chases; {
		r, err := t.kill()
		quiet := r.fresh == 0 && r.lingering == 0
		if err != nil || quiet && (!r.lossy || len(t.dying) == 0) {
			return err
		} else if r.fresh > 0 {
			chased++
		} else if quiet || !wait() {
			break
		}
	}
	// What is killed while all is still can start nothing more.
	if err := t.control.WhileStill(func() error {
		_, err := t.kill()
		return err
	}); err != nil {
		return err
	}
	t.sealed = true
	for wait := newPatience(); ; {
		if r, err := t.kill(); err != nil || r.lingering == 0 || !wait() {
			return err
		}
	}
}

// newPatience returns a function that sleeps a little, until deathPatience has passed.
func newPatience() func() bool {
	deadline, pause := time.Now().Add(deathPatience), time.Millisecond
	return func() bool {
		time.Sleep(pause)
		pause = min(2*pause, 50*time.Millisecond)
		return time.Now().Before(deadline)
	}
}

// kill signals each member that has not had its signal yet.
func (t *tree) kill() (round, error) {
	listed, err := t.control.List(t.container)
	if err != nil {
		return round{}, err
	}
	census := t.box.watcher.Census(listed)
	r, there := round{lossy: census.Lossy}, map[int32]bool{}
	for _, l := range listed {
		there[l.PID] = true
	}
	for _, pid := range t.members(census) {
		if dying, seen := t.dying[pid]; seen || t.sealed {
			if dying && there[pid] {
				r.lingering++
			}
			continue
		}
		r.fresh++
		if t.dying[pid], err = t.control.Kill(t.container, pid); err != nil {
			return r, err
		}
	}
	return r, nil
}

// members begins with the first process, which must not see its children die:
// it might then exit with a status of its own.
func (t *tree) members(census trace.Census) (pids []int32) {
	if census.Calls[t.first] == t.call {
		pids = append(pids, t.first)
	}
	for pid, call := range census.Calls {
		if call == t.call && pid != t.first {
			pids = append(pids, pid)
		}
	}
	for pid, eldest := range census.Orphans {
		// One that is younger than the call may be its own, and must not outlive it.
		if (eldest-t.first+pidRange)%pidRange < pidRange/2 {
			pids = append(pids, pid)
		}
	}
	return pids
}
