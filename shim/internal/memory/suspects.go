package memory

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/bellglass/bellglass/shim/internal/runsc"
	"github.com/bellglass/bellglass/shim/internal/trace"
)

// Party names processes that are judged together: a running exec with all that
// it has started, or else one session.
type Party struct {
	// Call is nil if it is not known.
	Call *trace.Call
	// Began is set for a running exec, and Session for any other.
	Began   time.Time
	Session int32
}

// IsExec reports whether the party is a running exec.
func (p Party) IsExec() bool { return !p.Began.IsZero() }

// Suspect is a party that may have taken the memory.
type Suspect struct {
	Party
	Members []runsc.Weighed
	// Resident counts a page for each process that maps it.
	Resident int64
	grown    int64
}

// Victims are the members to kill, a container's first process first. That is
// the largest alone, as under Linux, if it holds most of the memory or if all of
// them would mean the container. insist is for when that has not helped.
func (s Suspect) Victims(insist bool) []runsc.Weighed {
	largest := slices.MaxFunc(s.Members, func(a, b runsc.Weighed) int { return cmp.Compare(a.Resident, b.Resident) })
	all := slices.SortedFunc(slices.Values(s.Members), func(a, b runsc.Weighed) int { return cmp.Compare(a.Parent, b.Parent) })
	if !insist && (largest.Resident >= s.Resident/2 || all[0].Parent == 0) {
		return []runsc.Weighed{largest}
	}
	return all
}

// Lineup is what each party of a sandbox has mapped.
type Lineup map[Party]Suspect

// AddUnweighed adds the processes that run on without their first thread. gVisor
// gives no figure for those, so each is taken to hold all that no other maps.
func AddUnweighed(weighed []runsc.Weighed, listed []runsc.Listed, held int64) []runsc.Weighed {
	known := map[int32]bool{}
	for _, p := range weighed {
		known[p.PID], held = true, held-p.Resident
	}
	for _, l := range listed {
		if !known[l.PID] && len(l.Threads) > 1 {
			weighed = append(weighed, runsc.Weighed{Listed: l, Session: l.Group, Resident: max(held, 0)})
		}
	}
	return weighed
}

// NewLineup sorts processes into parties. began knows the calls that are running execs.
func NewLineup(processes []runsc.Weighed, calls map[int32]*trace.Call, began map[*trace.Call]time.Time) Lineup {
	lineup := Lineup{}
	for _, p := range processes {
		party := Party{Call: calls[p.PID], Began: began[calls[p.PID]]}
		if !party.IsExec() {
			party.Session = p.Session
		}
		s := lineup[party]
		s.Party, s.Members, s.Resident = party, append(s.Members, p), s.Resident+p.Resident
		lineup[party] = s
	}
	return lineup
}

// Suspects are the parties that hold enough of the memory to matter, the likeliest
// first. earlier, if not nil, is a lineup from before a little more was lent.
func (l Lineup) Suspects(held int64, earlier Lineup) []Suspect {
	all := slices.Collect(maps.Values(l))
	var mapped, largest int64
	for i, s := range all {
		mapped, largest = mapped+s.Resident, max(largest, s.Resident)
		// Less is the noise of a program at work.
		if grown := s.Resident - earlier[s.Party].Resident; earlier != nil && grown >= 1<<20 {
			all[i].grown = grown
		}
	}
	// Files and pipes are in nobody's figure. The newest running command is then the best guess.
	unmapped := mapped < held/2
	all = slices.DeleteFunc(all, func(s Suspect) bool { return s.Resident < min(largest, held)/4 && (!unmapped || !s.IsExec()) })
	slices.SortFunc(all, func(a, b Suspect) int {
		newer := 0
		if unmapped {
			newer = b.Began.Compare(a.Began)
		}
		return cmp.Or(cmp.Compare(b.grown, a.grown), newer, cmp.Compare(b.Resident, a.Resident))
	})
	return all
}

// Racers are the suspects that have gone on growing as a hog does since an earlier lineup, if there is one.
func (l Lineup) Racers(held int64, earlier Lineup) []Suspect {
	if earlier == nil {
		return nil
	}
	// By process, since a party changes when its exec returns.
	before := map[int32]int64{}
	for _, s := range earlier {
		for _, p := range s.Members {
			before[p.PID] = p.Resident
		}
	}
	return slices.DeleteFunc(l.Suspects(held, earlier), func(s Suspect) bool {
		grown := s.Resident
		for _, p := range s.Members {
			grown -= before[p.PID]
		}
		return grown < telling
	})
}
