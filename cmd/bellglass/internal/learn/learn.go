// Package learn turns what a command does in a sandbox into a profile that
// allows that and little else.
package learn

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/hostpath"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/sandbox"
	"github.com/bellglass/bellglass/seccomp"
)

// maxProofs allows for what a first run cannot show: the kind of its sockets,
// and the calls that a program makes only now and then.
const maxProofs = 4

// ErrUnproved is matched by the error for a command that fails, at first or
// under what was learned from it.
var ErrUnproved = errors.New("nothing was written")

// Job is one command to learn from.
type Job struct {
	Client   *sandbox.Client
	Config   *profiles.Config
	AuditDir string

	// Options.Profile and Options.Allow bound what can be learned.
	Options sandbox.Options
	// Command's writers get the output of the first run only.
	Command sandbox.Command
	// Input, if not nil, is given to each run.
	Input []byte

	// Path is the profile's file. One that was learned before is added to.
	Path string
	// Exact learns only the calls that were made, and none that are related.
	Exact bool
}

// Lesson is what was learned.
type Lesson struct {
	// Used counts the calls of the first run. Allowed and Default count those
	// that the learned profile and the built-in one allow.
	Used, Allowed, Default int
	// Hosts are all that the file names.
	Hosts []string
	// Denied and Blocked are the calls and hosts that the command tried in vain.
	Denied, Blocked []string
}

// Run runs the command, and again under what it has learned. It writes the file
// only if both succeed.
func Run(ctx context.Context, job Job) (Lesson, error) {
	// The file may lie in the command's workspace.
	target, err := hostpath.Pin(job.Path)
	if err != nil {
		return Lesson{}, fault.Refusef("check the path, and name the place without a link", "cannot write %s: %w", job.Path, err)
	}
	defer target.Close()
	old, err := readTarget(target.Path)
	if err != nil {
		return Lesson{}, fault.Refuse(errors.New(target.Explain(err)))
	}
	d, err := newDraft(job.Config, job.Path, old, job.Options.Profile)
	if err != nil {
		return Lesson{}, err
	}
	watched, err := d.profile()
	if err != nil {
		return Lesson{}, err
	}
	watched.Syscalls = d.bounds
	first, err := job.observe(ctx, watched)
	if err != nil {
		return Lesson{}, err
	}
	if !first.succeeded() {
		return Lesson{}, fault.Failf("learn from a run that succeeds; see 'bellglass why "+first.ID+"'", "%w: %s", ErrUnproved, first.failure())
	}
	d.add(first.used, job.Exact)
	d.hosts = d.hosts.union(first.hosts)
	d.ipSockets = d.ipSockets || len(d.hosts)+len(watched.Egress.Allow) > 0

	learned, err := job.prove(ctx, d, first)
	if err != nil {
		return Lesson{}, err
	}
	builtin, err := job.Config.Profile(profiles.Default)
	if err != nil {
		return Lesson{}, err
	}
	lesson := Lesson{
		Used: len(first.used), Allowed: countHere(learned.Syscalls), Default: countHere(builtin.Syscalls),
		Hosts: d.hosts.sorted(), Denied: deniedBeyond(first, observation{}).sorted(), Blocked: first.blocked.sorted(),
	}
	if err := writeTarget(target.Path, d.text); err != nil {
		return Lesson{}, errors.New(target.Explain(err))
	}
	return lesson, nil
}

// prove reruns the command under the draft, and adds to that, until it succeeds
// and is denied nothing that the first run was allowed.
func (job Job) prove(ctx context.Context, d *draft, first observation) (*profiles.Profile, error) {
	job.Options.Allow, job.Command.Stdout, job.Command.Stderr = nil, nil, nil
	for proofs := 1; ; proofs++ {
		if err := d.rewrite(); err != nil {
			return nil, err
		}
		profile, err := d.profile()
		if err != nil {
			return nil, fmt.Errorf("cannot add what was learned: %w", err)
		}
		proof, err := job.observe(ctx, profile)
		if err != nil {
			return nil, err
		}
		// The log does not say what kind of socket was asked for.
		denied := deniedBeyond(proof, first).within(allowedBy(d.bounds))
		wantsIP := denied["socket"] && !d.ipSockets && slices.Contains(d.bounds.Groups, seccomp.IPSockets)
		missing := denied.without(allowedBy(profile.Syscalls))
		switch complete := !wantsIP && len(missing) == 0; {
		case complete && proof.succeeded():
			return profile, nil
		case complete:
			return nil, fault.Failf("the command must succeed each time that it runs; see 'bellglass why "+proof.ID+"'",
				"%w: run again under the learned profile, %s", ErrUnproved, proof.failure())
		case proofs == maxProofs:
			return nil, fault.Failf("leave out --exact", "%w: each run makes other calls, last %s", ErrUnproved, strings.Join(denied.sorted(), ", "))
		}
		d.ipSockets = d.ipSockets || wantsIP && !missing["socket"]
		d.add(missing, job.Exact)
	}
}

// deniedBeyond lists the calls that one run was denied more often than another.
func deniedBeyond(run, other observation) set {
	names := set{}
	for name, count := range run.Denied {
		if count > other.Denied[name] {
			names[name] = true
		}
	}
	return names
}
