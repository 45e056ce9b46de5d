package trace

import (
	"maps"
	"time"

	"github.com/bellglass/bellglass/shim/internal/runsc"
)

// Census says which call each process of a sandbox belongs to.
type Census struct {
	// Calls holds each process that may be alive. Its call is nil if it is an
	// exec that has just begun, or if nothing is left to tell its descent by.
	Calls map[int32]*Call
	// Orphans holds those of the latter kind, each with its eldest such ancestor.
	Orphans map[int32]int32
	// Lossy is set once gVisor has dropped an event. A zombie may then count as alive.
	Lossy bool
}

// Census must follow the listing, so that it has heard of each listed birth
// that it ever will.
func (w *Watcher) Census(listed []runsc.Listed) (c Census) {
	w.locked(func(time.Time) {
		w.drain()
		c = w.tracker.census(listed)
	})
	return c
}

func (t *tracker) census(listed []runsc.Listed) Census {
	c := Census{Calls: map[int32]*Call{}, Orphans: map[int32]int32{}, Lossy: t.lost > 0}
	for pid, p := range t.processes {
		if !p.ended && !p.call.stray {
			c.Calls[pid] = p.call
		}
	}
	k := kinship{known: c.Calls, listed: map[int32]runsc.Listed{}, groups: map[int32]*Call{}}
	var unknown []runsc.Listed
	for _, l := range listed {
		k.listed[l.PID] = l
		_, heard := t.processes[l.PID]
		if call := c.Calls[l.PID]; call != nil {
			k.groups[l.Group] = call
		} else if !heard || c.Lossy { // else a zombie, or of an exec that is about to be named
			unknown = append(unknown, l)
		}
	}
	for _, l := range unknown {
		if leader, heard := t.processes[l.Group]; heard && !leader.call.stray && k.groups[l.Group] == nil {
			k.groups[l.Group] = leader.call // which may have ended
		}
	}
	found := map[int32]*Call{}
	for _, l := range unknown {
		call, eldest := k.callOf(l)
		if found[l.PID] = call; eldest != 0 {
			// The count of losses comes only with the next event.
			c.Orphans[l.PID], c.Lossy = eldest, true
		}
	}
	maps.Copy(c.Calls, found)
	return c
}

// kinship places a process whose birth was lost by its parents and its group.
type kinship struct {
	known  map[int32]*Call
	listed map[int32]runsc.Listed
	groups map[int32]*Call
}

// callOf returns an eldest only for an orphan.
func (k kinship) callOf(l runsc.Listed) (call *Call, eldest int32) {
	for range len(k.listed) { // a listing is no snapshot, so it may hold a circle
		if l.Parent == 0 {
			return nil, 0
		}
		parent, alive := k.listed[l.Parent]
		// A first process adopts every orphan, so it proves nothing as a parent.
		if call := k.known[l.Parent]; call != nil && call.origin.Exec != "" {
			return call, 0
		} else if call := k.groups[l.Group]; call != nil {
			return call, 0
		} else if k.known[l.Parent] != nil && parent.Parent != 0 {
			return k.known[l.Parent], 0
		} else if !alive || k.known[l.Parent] != nil {
			break
		}
		l = parent
	}
	return nil, l.PID
}
