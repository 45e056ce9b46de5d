package review

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/bellglass/bellglass/internal/fault"
)

// ErrConflict is matched by the error for a path that the user has changed too.
var ErrConflict = errors.New("there is a conflict")

// ApplyOptions shape an apply.
type ApplyOptions struct {
	// Paths are as for a diff.
	Paths []string
	// Expect, unless empty, is the Digest that the changes must have.
	Expect string
}

// Apply writes changes to the folder, all or none. After one that was
// interrupted, it finishes that and does no more.
func (r *Review) Apply(ctx context.Context, options ApplyOptions) (report Report, err error) {
	err = r.withParts(func(parts []*part) error {
		if i := slices.IndexFunc(parts, (*part).isInterrupted); i >= 0 {
			report = parts[i].Last.report(parts[i], applying)
			return parts[i].carryOut(ctx, applying, &report)
		}
		paths := scopeOf(options.Paths)
		scans, err := r.scanAll(ctx, parts, paths)
		for _, s := range scans {
			err = cmp.Or(err, s.checkHeldStill(), report.add(s, s.part.shown, nil))
			if options.Expect == "" {
				err = cmp.Or(err, s.part.checkIsAsShown(r.Name, s.changes))
			}
		}
		switch {
		case err != nil:
			return err
		case options.Expect != "" && options.Expect != report.Digest:
			return fault.Refusef("look again with 'bellglass diff "+r.Name+"'", "the changes are not those that were expected")
		case len(report.Conflicts) > 0:
			return conflictError(report.Conflicts, "take what you want from 'bellglass diff "+r.Name+" PATH', and then run 'bellglass discard "+r.Name+" PATH'")
		}
		return applyAll(ctx, scans, &report)
	})
	if err != nil {
		return Report{Conflicts: report.Conflicts}, err
	}
	return report, nil
}

func applyAll(ctx context.Context, scans []*scanner, report *Report) error {
	// All is copied before anything is written, so from then on the sandbox has no say.
	began, token := time.Now(), rand.Text()
	journals := make([]*journal, len(scans))
	for i, s := range scans {
		journals[i] = &journal{Began: began, Token: token, Phase: applying, Steps: s.part.stepsFor(s.changes), Previous: s.part.Last, isNew: true}
		defer s.part.removeOldCopies()
		if err := s.part.copyBothSides(ctx, journals[i]); err != nil {
			return err
		}
	}
	var done []*part
	for i, s := range scans {
		p := s.part
		for _, c := range s.changes {
			if c.Held != "" {
				p.Named[c.Path] = c.After()
			}
		}
		if s.scope.holds(".") {
			p.Shown, p.ShownScope = byPath[Version]{}, nil
		}
		if len(journals[i].Steps) == 0 {
			if err := p.commit(); err != nil {
				return err
			}
			continue
		}
		p.Last = journals[i]
		if err := p.carryOut(ctx, applying, report); err != nil {
			for _, earlier := range done {
				err = errors.Join(err, earlier.carryOut(context.WithoutCancel(ctx), undoing, report))
			}
			return err
		}
		done = append(done, p)
	}
	return nil
}

// Undo takes back the last apply, whole or interrupted, whose changes are then
// pending again. It writes nothing if the user has changed any of them since.
func (r *Review) Undo(ctx context.Context) (report Report, err error) {
	err = r.withParts(func(parts []*part) error {
		parts = slices.DeleteFunc(parts, func(p *part) bool { return p.Last == nil })
		if len(parts) == 0 {
			return fault.Refusef("only the last apply can be taken back, once", "the review %s has no apply to undo", r.Name)
		}
		last := slices.MaxFunc(parts, func(a, b *part) int { return a.Last.Began.Compare(b.Last.Began) }).Last
		parts = slices.DeleteFunc(parts, func(p *part) bool { return p.Last.Token != last.Token })
		report = parts[0].Last.report(parts[0], undoing)
		for _, p := range parts[1:] {
			if err := p.mover(ctx, undoing, p.isInterrupted()).run(&report, true); err != nil {
				return err
			}
		}
		for _, p := range parts {
			defer p.removeOldCopies()
			if err := p.carryOut(ctx, undoing, &report); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return Report{Conflicts: report.Conflicts}, err
	}
	return report, nil
}

// carryOut takes the folder to one end of the last journal or, if that fails, back to the other.
func (p *part) carryOut(ctx context.Context, toward phase, report *Report) error {
	j := p.Last
	wasInterrupted := j.Phase != applied && !j.isNew
	m := p.mover(ctx, toward, wasInterrupted)
	m.beforeWriting = func() error {
		j.Phase = toward
		for _, s := range j.Steps {
			if s.SharedInode != 0 {
				p.Shared[string(s.Path)] = s.Before
			}
		}
		return p.commit()
	}
	err := m.run(report, false)
	switch {
	case err == nil:
		return p.conclude(toward, m)
	case wasInterrupted:
		return err
	case !m.hasWritten && toward == undoing:
		j.Phase = applied
		return errors.Join(err, p.commit())
	case !m.hasWritten:
		p.Last = j.Previous
		return errors.Join(err, p.commit())
	}
	back := p.mover(context.WithoutCancel(ctx), toward.opposite(), true)
	back.sparesOthers = true
	if failed := back.run(&Report{}, false); failed != nil {
		return fault.Failf("remove the cause, and run 'bellglass apply' to finish or 'bellglass undo' to go back",
			"the folder has only a part of the changes: %w; on the way back: %w", err, failed)
	}
	return errors.Join(fault.Failf("remove the cause, and try again", "nothing was changed: %w", err), p.conclude(toward.opposite(), back))
}

// conclude records that the folder has reached one end of the last journal.
func (p *part) conclude(toward phase, m *mover) error {
	j := p.Last
	for name, left := range m.left {
		p.Written[name] = left
	}
	for _, s := range j.Steps {
		if _, to := s.ends(toward); isIndex(string(s.Path), s.IsGits) {
			p.Staged[string(s.Path)] = p.stagedInCopy(to)
		}
		switch name := string(s.Path); {
		case s.IsOnTheWay:
		case toward == applying:
			delete(p.Shared, name)
			if p.Settled[name] = s.After; s.After.Kind == Dir && s.Before.Kind != Dir {
				p.Made[name] = true
			}
		case s.Settled != nil:
			p.Settled[name] = *s.Settled
		default:
			delete(p.Settled, name)
		}
	}
	if toward == applying {
		j.Phase, j.Previous, j.isNew = applied, nil, false
	} else {
		p.Last = j.Previous
	}
	return p.commit()
}
