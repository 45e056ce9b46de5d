package install

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/install/containerd"
	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/safetext"
)

// A step is one change to the machine, or one check of it.
type step struct {
	summary string
	diff    []byte
	do      func(context.Context) error
}

type plan struct {
	Target
	layout
	daemon *containerd.Service
	record *record
	lock   *os.File

	steps         []step
	notes         []string
	configChanged bool

	journal
	// afterUndo brings each daemon that was restarted back on its old config.
	afterUndo []func(context.Context) error
}

func newPlan(ctx context.Context, t Target) (*plan, error) {
	l, d, err := locate(ctx, t)
	if err != nil {
		return nil, err
	}
	p := &plan{Target: t, layout: l, daemon: d}
	if err := p.takeLock(); err != nil {
		return nil, err
	}
	if p.record, err = loadRecord(l.stateDir); err != nil {
		p.unlock()
		return nil, err
	}
	return p, nil
}

// takeLock locks a folder that always exists, so that no lock file is left.
func (p *plan) takeLock() (err error) {
	dir := "/etc"
	if p.rootless {
		dir = os.Getenv("HOME")
	}
	if p.lock, err = os.Open(dir); err != nil {
		return err
	}
	if err := unix.Flock(int(p.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		p.unlock()
		return fault.Failf("wait for it to end", "another bellglass install or uninstall is running")
	}
	return nil
}

func (p *plan) unlock() { _ = p.lock.Close() }

func (p *plan) notef(format string, args ...any) {
	p.notes = append(p.notes, fmt.Sprintf(format, args...))
}

func (p *plan) say(line string) { _, _ = fmt.Fprintln(p.Out, safetext.Line(line)) }

// announce tells of a step as it begins, or of one that a dry run leaves out.
func (p *plan) announce(s step) {
	_, body, _ := bytes.Cut(s.diff, []byte("\n")) // the first line repeats the names
	if !p.DryRun {
		p.say(s.summary)
		body = nil // a config may hold passwords, and this output is often logged
	} else {
		p.say("would " + s.summary)
	}
	for line := range strings.Lines(string(body)) {
		p.say(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    "))
	}
	if p.Account != nil {
		p.Account.Steps = append(p.Account.Steps, Step{s.summary, string(body)})
	}
}

// lines makes an error of several lines, which the CLI prints as such.
func lines(text string) error {
	var errs []error
	for line := range strings.Lines(strings.TrimSpace(text)) {
		errs = append(errs, errors.New(strings.TrimRight(line, "\n")))
	}
	return errors.Join(errs...)
}

// planWrite turns the file at path from before into after, if they differ.
func (p *plan) planWrite(path string, before, after *file) (changed bool) {
	if before.equal(after) {
		return false
	}
	verb, oldName, newName := "edit ", path, path
	if before == nil {
		verb, oldName = "create ", os.DevNull
	} else if after == nil {
		verb, newName = "remove ", os.DevNull
	}
	p.steps = append(p.steps, step{
		summary: verb + path,
		diff:    diff.Diff(oldName, before.bytes(), newName, after.bytes()),
		do:      func(context.Context) error { return p.replace(path, after) },
	})
	return true
}

// planRestore gives a file its old content back, unless it was edited since.
func (p *plan) planRestore(path string) error {
	current, err := readFile(path)
	if err != nil {
		return err
	}
	if original, untouched := p.record.original(path, current); untouched {
		p.planWrite(path, current, original)
	} else if current != nil {
		p.notef("%s was edited since it was installed, and is left as it is", path)
	}
	p.record.forget(path)
	return nil
}

// run carries the plan out, or in a dry run prints it. A failure of a step or
// of confirm undoes every step before it.
func (p *plan) run(ctx context.Context, confirm func(context.Context) error) error {
	if p.DryRun {
		for _, s := range p.steps {
			p.announce(s)
		}
		return nil
	}
	err := p.runSteps(ctx)
	if err == nil && confirm != nil {
		err = confirm(ctx)
	}
	if err == nil {
		p.record.dropStaleBackups()
		return nil
	}
	undoErr := p.undo()
	for _, restart := range p.afterUndo {
		undoErr = errors.Join(undoErr, restart(context.WithoutCancel(ctx)))
	}
	if undoErr != nil {
		return errors.Join(err, fmt.Errorf("going back to the old state did not fully work: %w", undoErr))
	}
	return errors.Join(err, errors.New("every change was undone"))
}

func (p *plan) runSteps(ctx context.Context) error {
	// Backups reach the disk before the files they stand for are touched.
	if err := p.record.save(&p.journal); err != nil {
		return err
	}
	for _, s := range p.steps {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		p.announce(s)
		if err := s.do(ctx); err != nil {
			return err
		}
	}
	p.record.Dirs = append(p.record.Dirs, p.madeDirs...)
	p.record.dropForgotten()
	return p.record.save(&p.journal)
}

// report ends the output with the notes and one line on the outcome.
func (p *plan) report(outcome string) {
	if p.Account != nil {
		p.Account.Notes = append(p.Account.Notes, p.notes...)
	}
	for _, note := range p.notes {
		p.say("note: " + note)
	}
	switch {
	case len(p.steps) == 0:
		p.say("Nothing to change: " + outcome)
	case p.DryRun:
		p.say("Dry run: nothing was changed.")
	default:
		p.say(outcome)
	}
}
