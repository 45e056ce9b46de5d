package shim

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/containerd/containerd/v2/pkg/namespaces"
	"github.com/containerd/log"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/internal/userns"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/spec"
)

// trail is a sandbox's audit log. A nil one records nothing.
type trail struct {
	log      *audit.Log
	limits   audit.Limits
	required bool
	warned   atomic.Bool
}

func openTrail(id string, config profiles.AuditLog) (*trail, error) {
	if config.Off {
		return nil, nil
	}
	t := &trail{required: config.Required, limits: audit.Limits{File: int64(config.MaxSize), Total: int64(config.MaxTotal)}}
	dir, err := config.Folder(userns.Rootless())
	if err == nil {
		t.log, err = audit.Open(dir, id, t.limits)
	}
	switch {
	case err == nil:
		return t, nil
	case config.Required:
		return nil, &spec.Refusal{Subject: fmt.Sprintf("container %q", id), Reasons: []wire.Denial{unrecordable(err)}}
	}
	log.L.WithError(err).Warn("running with no audit log")
	return nil, nil
}

func unrecordable(err error) wire.Denial {
	return wire.Denial{
		Rule: wire.RuleAudit, Cause: "the audit log cannot be written: " + err.Error(),
		Hint: "make room there, point audit_dir in the config elsewhere, or set required = false under [audit]",
	}
}

// write records what has happened already, and so cannot be refused.
func (t *trail) write(r audit.Record) { _ = t.announce(r) }

// announce records what is about to run, and says why it may not if that fails.
func (t *trail) announce(r audit.Record) []wire.Denial {
	if t == nil {
		return nil
	}
	return t.judge(t.log.Write(r))
}

// offer is announce for a record that is kept and offered again if it fails.
func (t *trail) offer(r audit.Record) []wire.Denial {
	if t == nil {
		return nil
	}
	return t.judge(t.log.Offer(r))
}

func (t *trail) judge(err error) []wire.Denial {
	if err != nil && !t.warned.Swap(true) {
		log.L.WithError(err).Warn("cannot write the audit log")
	}
	if err != nil && t.required {
		return []wire.Denial{unrecordable(err)}
	}
	return nil
}

// secrets are the values that the log masks.
func (t *trail) secrets() *audit.Secrets {
	if t == nil {
		return nil
	}
	return t.log.Secrets()
}

func (t *trail) close() {
	if t == nil {
		return
	}
	if err := t.log.Close(); err != nil {
		log.L.WithError(err).Warn("cannot end the audit log, or prune the others")
	}
}

// originOf names a container as its records do.
func originOf(ctx context.Context, id string, s *specs.Spec, caller spec.Caller) audit.Origin {
	namespace, _ := namespaces.Namespace(ctx)
	return audit.Origin{
		Namespace: namespace, Sandbox: id, Container: id, Name: caller.Name, Trace: spec.ContainerTrace(s),
		Pod: audit.Pod{Namespace: caller.PodNamespace, Name: caller.PodName, UID: caller.PodUID},
	}
}

// recordRefusal records why a create or an exec was not taken.
func (t *trail) recordRefusal(origin audit.Origin, asked *specs.Process, err error) {
	countRefusal(err)
	r := audit.Record{Event: audit.Refusal, Origin: origin}
	if asked != nil {
		r.Args = asked.Args
		t.secrets().LearnCall(asked.Args, asked.Env)
	}
	if refused, ok := errors.AsType[*spec.Refusal](err); ok {
		r.Profile, r.Reasons = refused.Profile, refused.Reasons
	} else {
		r.Detail = err.Error()
	}
	t.write(r)
}

// recordEnd records a process's exit, after all that it did.
func (p *process) recordEnd(ran bool, status int, end wire.Outcome) {
	p.countEnd(ran, end.Reason)
	c := p.container
	if c.trail == nil {
		return
	}
	if streams := p.state().streams; streams != nil {
		streams.ReportDrops(func(bytes int64) {
			c.trail.write(audit.Record{Event: audit.Dropped, Origin: p.origin, Output: bytes, Detail: "the client did not take them"})
		})
	}
	if end.Reason == wire.Timeout {
		c.trail.write(audit.Record{Event: audit.Timeout, Origin: p.origin, Detail: end.Detail})
	}
	r := audit.Record{Event: audit.Exit, Origin: p.origin, Status: &status, Reason: end.Reason, Detail: end.Detail, Limit: end.Limit, Peak: c.sandbox.peak()}
	if !ran {
		// The cause stays out: it may quote the environment.
		r.Reason, r.Detail = wire.NotStarted, ""
	}
	c.trail.write(r)
}

// recordedAudit is what a cleanup needs to end a container's records.
type recordedAudit struct {
	Path   string       `json:"path"`
	Limits audit.Limits `json:"limits"`
	Origin audit.Origin `json:"origin"`
}

func (a *recordedAudit) recordShimDeath() error {
	resumed, err := audit.Resume(a.Path, a.Limits)
	if err != nil {
		return err
	}
	return errors.Join(resumed.Write(audit.Record{
		Event: audit.Exit, Origin: a.Origin, Status: new(wire.StatusKilled), Reason: wire.SandboxFailed, Detail: "the shim died",
	}), resumed.Close())
}
