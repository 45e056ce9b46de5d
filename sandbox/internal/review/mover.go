package review

import (
	"context"
	"path"
	"slices"
)

// mover takes a folder to one end of a journal, from wherever it stands.
type mover struct {
	ctx    context.Context
	part   *part
	toward phase
	// isBetween is set where an earlier call may have stopped in the middle of a step.
	isBetween bool
	// sparesOthers passes over a conflict, where it would stop.
	sparesOthers  bool
	beforeWriting func() error

	copies     tree
	moves      []*move
	hasWritten bool
	// left holds what stands at each path in the end.
	left map[string]stamp
}

// move is a step that is yet to be taken, or a folder that may have to be opened.
type move struct {
	step
	name string
	now  entry
	to   Version
}

func (p *part) mover(ctx context.Context, toward phase, isBetween bool) *mover {
	return &mover{ctx: ctx, part: p, toward: toward, isBetween: isBetween, beforeWriting: func() error { return nil }, left: map[string]stamp{}}
}

// run adds any conflicts to the report, and then writes nothing.
func (m *mover) run(report *Report, onlyCheck bool) (err error) {
	p := m.part
	if m.copies, err = openTree(p.copiesDir(p.Last)); err != nil {
		return err
	}
	defer m.copies.close()
	if report.Conflicts = m.plan(); m.ctx.Err() != nil {
		return m.ctx.Err()
	} else if len(report.Conflicts) > 0 && !m.sparesOthers {
		return conflictError(report.Conflicts, "save your own change elsewhere, and revert it first")
	} else if onlyCheck {
		return nil
	}
	if err := m.beforeWriting(); err != nil {
		return err
	}
	m.keepOriginals()
	// A file that is replaced keeps its group.
	groups := []int{int(p.owner.gid)}
	for _, each := range m.moves {
		if each.Before.Kind != Absent && !slices.Contains(groups, int(each.Group)) {
			groups = append(groups, int(each.Group))
		}
	}
	return p.owner.as(groups, m.write)
}

// plan finds what is left to do. Whatever is at neither end of its step is the user's.
func (m *mover) plan() (conflicts []Reasoned) {
	host, ends := m.part.host, map[string]Version{}
	for _, s := range m.part.Last.Steps {
		_, ends[string(s.Path)] = s.ends(m.toward)
	}
	for _, s := range m.part.Last.Steps {
		name := string(s.Path)
		from, to := s.ends(m.toward)
		if s.Stays && m.toward == undoing {
			continue
		}
		now := host.sum(m.ctx, name, host.look(name))
		parent, isStep := ends[path.Dir(name)]
		if !isStep {
			parent = host.look(path.Dir(name)).Version
		}
		conflict := ""
		switch isDone := now.Version == to; {
		case isDone && to.Kind != Dir:
			m.left[name] = now.stamp
			continue
		case !isDone && !m.isOnTheWay(s, now, from, to):
			if conflict = youChanged; now.Kind == Absent {
				conflict = youRemoved
			}
		case to.Kind != Absent && parent.Kind != Dir:
			conflict = youMoved
		case now.Kind == Dir && to.Kind != Dir && m.holdsOthers(name, ends):
			conflict = "you put something in it meanwhile"
		}
		if conflict != "" {
			conflicts = append(conflicts, Reasoned{m.part.shown(name), conflict})
		} else {
			m.moves = append(m.moves, &move{s, name, now, to})
		}
	}
	return conflicts
}

// isOnTheWay reports whether an entry is as a step finds it, or as one that was cut short leaves it.
func (m *mover) isOnTheWay(s step, now entry, from, to Version) bool {
	switch {
	case now.Version == from:
		return true
	case isIndex(string(s.Path), s.IsGits) && now.Kind == File && from.Kind == File:
		return isSameStaged(stagedIn(m.part.host, string(s.Path)), stagedIn(m.copies, from.Sum))
	case !m.isBetween:
		return false
	case now.Kind == Absent:
		return (from.Kind == Dir) != (to.Kind == Dir)
	}
	isOpened := func(v Version) bool { return v.Kind == Dir && now.Mode == v.Mode|0o700 }
	return now.Kind == Dir && (isOpened(from) || isOpened(to))
}

func (m *mover) holdsOthers(dir string, ends map[string]Version) bool {
	names, err := m.part.host.names(dir)
	return err != nil || slices.ContainsFunc(names, func(name string) bool {
		_, isStep := ends[path.Join(dir, name)]
		return !isStep
	})
}
