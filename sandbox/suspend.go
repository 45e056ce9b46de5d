package sandbox

import (
	"context"

	"github.com/bellglass/bellglass/internal/fault"
)

// StateSuspended is that of a sandbox which is on disk until its next call.
const StateSuspended State = "suspended"

// IdleAction is what becomes of a sandbox at its IdleTimeout.
type IdleAction string

// The actions. The zero value is IdleEnds.
const (
	IdleEnds     IdleAction = "end"
	IdleSuspends IdleAction = "suspend"
)

func (a IdleAction) check() error {
	if a != "" && a != IdleEnds && a != IdleSuspends {
		return fault.Refusef("use end or suspend", "%s is nothing that an idle sandbox can do", fault.Quote(string(a)))
	}
	return nil
}

// Suspend writes a sandbox from [Client.Start] to disk, with its files and its
// background processes, and frees its memory, its ports and its mounts. Any call
// that runs something in it resumes it, also after a reboot. One that is
// suspended already is no error, and after an error the sandbox runs on.
//
// It waits 2 s for a command that has a caller or a Timeout, and then refuses.
func (c *Client) Suspend(ctx context.Context, id string) error {
	box, err := c.tasks.Load(ctx, id)
	if err != nil {
		return err
	}
	return box.Suspend(ctx)
}

// Resume lets a suspended sandbox run on, if today's config allows it. One that
// runs already is no error, and after an error it stays suspended.
func (c *Client) Resume(ctx context.Context, id string) error { return c.resume(ctx, id, false) }

// ResumeFiles is [Client.Resume] for a sandbox whose processes cannot be restored,
// as after an upgrade of gVisor. It gives them up, with the jobs' logs and the
// shell's state, and keeps the files. It refuses a sandbox that is not suspended.
func (c *Client) ResumeFiles(ctx context.Context, id string) error { return c.resume(ctx, id, true) }

func (c *Client) resume(ctx context.Context, id string, filesOnly bool) error {
	box, err := c.tasks.Load(ctx, id)
	if err != nil {
		return err
	}
	if filesOnly && !box.IsSuspended(ctx) {
		return fault.Refusef("see 'bellglass ps'", "the sandbox %s is not suspended", id)
	}
	if err := box.Resume(ctx, filesOnly); err != nil {
		return err
	}
	return box.CheckRuns(ctx)
}
