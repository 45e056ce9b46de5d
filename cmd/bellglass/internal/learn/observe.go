package learn

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/diagnose"
	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/sandbox"
)

// observation is what one run did.
type observation struct {
	sandbox.Result
	used set
	// hosts were reached or tried with leave, and blocked were not allowed.
	hosts, blocked set
}

func (o observation) succeeded() bool { return o.Reason == sandbox.Exited && o.ExitCode == 0 }

func (o observation) failure() string {
	return cmp.Or(o.Error, fmt.Sprintf("it ended with status %d", o.ExitCode))
}

// observe runs the job under a profile, and reads what it did from the audit log.
func (job Job) observe(ctx context.Context, profile *profiles.Profile) (observation, error) {
	o := observation{used: set{}, hosts: set{}, blocked: set{}}
	profile.Audit.Syscalls = profiles.RecordAll
	job.Options.Profile, job.Options.ProfileText = job.Path, profile.TOML()
	if job.Input != nil {
		job.Command.Stdin = bytes.NewReader(job.Input)
	}
	var err error
	if o.Result, err = job.Client.Run(ctx, job.Options, job.Command); err != nil || !o.succeeded() {
		return o, err
	}

	var dropped uint64
	var why string
	var ended bool
	_, err = diagnose.Query{Dir: job.AuditDir, Target: o.ID}.Latest(diagnose.Visitor{
		Damaged: func(_ string, lines int) { dropped, why = dropped+uint64(lines), "the log is damaged" },
		Record: func(r audit.Record) error {
			host := profiles.Destination{Host: r.Host, Port: cmp.Or(r.Port, 443)}.String()
			switch {
			case r.Event == audit.Used:
				o.used[r.Syscall] = true
			case r.Event == audit.Dropped:
				dropped, why = dropped+r.Count, r.Detail
			case r.Event == audit.Exit:
				ended = true
			case r.Event == audit.Egress && r.Verdict == wire.Blocked:
				o.blocked[host] = true
			case r.Event == audit.Egress && r.Host != "":
				o.hosts[host] = true
			}
			return nil
		},
	})
	switch {
	case err != nil:
	case dropped > 0:
		err = fault.Failf("learn from several shorter runs", "the run's record lacks %d events, as %s, so nothing was written", dropped, why)
	case !ended || len(o.used) == 0:
		err = fault.Failf("see 'bellglass audit "+o.ID+"'", "the run's record is incomplete, so nothing was written")
	}
	return o, err
}
