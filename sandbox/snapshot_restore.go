package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/snapshot"
	"github.com/bellglass/bellglass/internal/wire/inside"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/sandbox/internal/task"
)

// onceIdleTimeout ends the sandbox of a run from a snapshot whose caller has stalled.
const onceIdleTimeout = time.Minute

// origin is what a snapshot will say of a sandbox. It reads a profile's file, so
// that the sandbox and its snapshots have one text, even from a pipe.
func (o *Options) origin() (*snapshot.Origin, error) {
	s := snapshot.Settings{
		Profile: o.Profile, Timeout: o.Timeout, IdleTimeout: o.IdleTimeout, Memory: o.Memory, CPUs: o.CPUs, Disk: o.Disk,
		User: o.User, Env: o.Env, Writable: o.Writable, OnIdle: string(o.OnIdle),
	}
	if profiles.IsFile(o.Profile) {
		var err error
		if o.ProfileText == nil {
			o.ProfileText, err = profiles.ReadFile(o.Profile, o.Profile)
		}
		if err == nil {
			s.Profile, err = filepath.Abs(o.Profile)
		}
		if err != nil {
			return nil, fault.Refuse(err)
		}
		s.ProfileText = o.ProfileText
	}
	for _, t := range o.Tmpfs {
		s.Tmpfs = append(s.Tmpfs, snapshot.Tmpfs{Target: t.Target, Size: t.Size, Mode: uint32(t.Mode), NoExec: t.NoExec})
	}
	return &snapshot.Origin{Settings: s, LeftOut: o.reach()}, nil
}

// reach names the flags for those options that lead out of the sandbox.
func (o Options) reach() (flags []string) {
	for flag, given := range map[string]bool{
		"--workspace": o.Workspace != "", "--mount": len(o.Mounts) > 0, "--volume": len(o.Volumes) > 0,
		"--allow": len(o.Allow) > 0, "--secret": len(o.Secrets) > 0, "--publish": len(o.Ports) > 0,
	} {
		if given {
			flags = append(flags, flag)
		}
	}
	slices.Sort(flags)
	return flags
}

// inherit puts a snapshot's settings under the options.
func (o *Options) inherit(s snapshot.Settings) {
	if o.Profile == "" && o.ProfileText == nil {
		if o.Profile = s.Profile; profiles.IsFile(s.Profile) {
			o.ProfileText = append([]byte{}, s.ProfileText...) // never the file as it is now
		}
	}
	o.Timeout, o.IdleTimeout = cmp.Or(o.Timeout, s.Timeout), cmp.Or(o.IdleTimeout, s.IdleTimeout)
	o.OnIdle = cmp.Or(o.OnIdle, IdleAction(s.OnIdle))
	o.Memory, o.CPUs, o.Disk, o.User = cmp.Or(o.Memory, s.Memory), cmp.Or(o.CPUs, s.CPUs), cmp.Or(o.Disk, s.Disk), cmp.Or(o.User, s.User)
	o.Env, o.Writable = slices.Concat(s.Env, o.Env), slices.Concat(s.Writable, o.Writable)
	var saved []Tmpfs
	for _, t := range s.Tmpfs {
		if !o.mountsAt(t.Target) {
			saved = append(saved, Tmpfs{Target: t.Target, Size: t.Size, Mode: fs.FileMode(t.Mode), NoExec: t.NoExec})
		}
	}
	o.Tmpfs = append(saved, o.Tmpfs...)
}

func (o Options) mountsAt(target string) bool {
	is := func(other string) bool { return filepath.Clean(other) == filepath.Clean(target) }
	return o.Workspace != "" && !o.SamePath && is(workspaceDir) ||
		slices.ContainsFunc(o.Tmpfs, func(t Tmpfs) bool { return is(t.Target) }) ||
		slices.ContainsFunc(o.Mounts, func(m Mount) bool { return is(m.Target) }) ||
		slices.ContainsFunc(o.Volumes, func(v Volume) bool { return is(v.Target) })
}

// openFrom returns the snapshot that the options name, or nil.
func (c *Client) openFrom(o Options) (*snapshot.Snapshot, error) {
	if o.From == "" {
		return nil, nil
	} else if o.Image != "" {
		return nil, fault.Refusef("leave the image out", "the snapshot %s has an image of its own", fault.Quote(o.From))
	}
	store, err := c.storeFor(o.From)
	if err != nil {
		return nil, err
	}
	return store.Open(o.From)
}

// restoreFiles fills a sandbox in which nothing else has run. It writes with the
// workload's own rights, so no saved link or mode has a meaning on the host.
func (c *Client) restoreFiles(ctx context.Context, box *task.Container, saved *snapshot.Snapshot, trace string) error {
	scratch, err := box.Scratch(ctx)
	if err != nil {
		return err
	}
	places := []string{}
	for _, folder := range scratch.Folders {
		places = append(places, folder.Path)
	}
	list, _ := json.Marshal(places) // its type cannot fail
	file, err := os.Open(filepath.Join(saved.Dir, snapshot.Files))
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return c.runInsideHalf(ctx, box.ID, Command{Args: []string{inside.Restore, saved.Name}, Env: []string{inside.EnvScratch + "=" + string(list)}, Stdin: file, Trace: trace})
}

// runFrom is Run from a snapshot. The files must be there before the command, so
// that is an exec in a sandbox like Start's.
func (c *Client) runFrom(ctx context.Context, options Options, cmd Command, byDefault time.Duration) (Result, error) {
	if options.Timeout > 0 {
		// The command has all of its time, however long the restore takes.
		cmd.Timeout = min(options.Timeout, cmp.Or(cmd.Timeout, options.Timeout))
		options.Timeout = max(options.Timeout, options.Timeout+snapshotTimeout)
	}
	first := firstProcess
	first.timeout, first.once, options.IdleTimeout = byDefault, &cmd, onceIdleTimeout
	err := cmd.check()
	var box *task.Container
	var helper *task.Process
	if err == nil {
		box, err = c.boot(ctx, nil, options, first, func(box *task.Container, ctx context.Context) (err error) {
			// Its lifeline ends the sandbox with this caller. An interrupt is for the command to tell of.
			helper, err = box.Run(context.WithoutCancel(ctx), task.Stdio{Stdout: io.Discard, Stderr: io.Discard}, nil)
			return err
		})
	}
	if err != nil {
		return newResult("", nil, task.End{}, err)
	}
	defer c.tidyReview(ctx, box.ID, options)
	defer endOnce(context.WithoutCancel(ctx), box, helper)
	if cmd.Args, err = box.Command(cmd.Args, cmd.Entrypoint); err != nil {
		return newResult(box.ID, nil, task.End{}, err)
	}
	cmd.Entrypoint, cmd.KeepBackground = false, false
	result, err := c.Exec(ctx, box.ID, cmd)
	result.SandboxRunning = false
	return result, err
}

// endOnce drops its errors: the result is true all the same, and the next call tries again.
func endOnce(ctx context.Context, box *task.Container, helper *task.Process) {
	remove := box.Remove
	if helper.Signal(ctx, syscall.SIGKILL) == nil {
		if _, err := helper.Wait(); err == nil {
			remove = box.Leave
		}
	}
	_ = remove(ctx)
}
