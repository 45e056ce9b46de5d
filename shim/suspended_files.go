package shim

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"strings"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/internal/savedtree"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/internal/wire/inside"
	"github.com/bellglass/bellglass/shim/internal/mounts"
	"github.com/bellglass/bellglass/shim/internal/runsc"
)

// helperTimeout bounds a copy of scratch, which the workload can stall.
const helperTimeout = 10 * time.Minute

// saveScratch makes a plain copy of the files that only gVisor has, which outlasts that gVisor.
func (c *container) saveScratch(ctx context.Context, path string) error {
	var folders []savedtree.Folder
	for _, scratch := range mounts.ScratchOf(c.hardened) {
		if scratch.InGVisor {
			folders = append(folders, savedtree.Folder{Path: scratch.Path})
		}
	}
	var plan bytes.Buffer
	if err := savedtree.Plan(&plan, folders); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	// Twice what it can hold, for the names.
	room := 2 * (c.sandbox.currentLimits().Memory + c.hardened.Layers.Size + int64(c.sandbox.profile.Scratch.Disk))
	return cmp.Or(c.runHelper(ctx, inside.Save, &plan, file, room), file.Close())
}

func (c *container) restoreScratch(ctx context.Context, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return c.runHelper(ctx, inside.Restore, file, io.Discard, 0)
}

// runHelper is an exec that no client has asked for, and that is judged like any other.
func (c *container) runHelper(ctx context.Context, verb string, in io.Reader, out io.Writer, most int64) error {
	box, origin := c.sandbox, c.init.origin
	origin.Exec = "bellglass-" + verb
	// Layers too: under today's profile, what was a tmpfs may be one.
	var writable []string
	for _, scratch := range mounts.ScratchOf(c.hardened) {
		writable = append(writable, scratch.Path)
	}
	places, _ := json.Marshal(writable) // strings cannot fail
	hardened, err := c.judgeExec(ctx, &specs.Process{
		Args: []string{inside.Init, verb, c.id}, Env: []string{inside.EnvScratch + "=" + string(places)}, Cwd: "/", User: c.hardened.Spec.Process.User,
	}, origin)
	if err != nil {
		return err
	}
	var ours, theirs runsc.Stdio
	defer func() { closeFiles(ours) }()
	var failed [3]error
	theirs[0], ours[0], failed[0] = os.Pipe()
	ours[1], theirs[1], failed[1] = os.Pipe()
	ours[2], theirs[2], failed[2] = os.Pipe()
	var running *runsc.Process
	if err = errors.Join(failed[:]...); err == nil {
		running, err = box.runtime.Exec(ctx, c.id, runsc.ExecOptions{
			Process: hardened.Process, Stdio: theirs, Sandbox: box.id, SandboxPid: box.process.Pid, Lifetime: box.alive,
		})
	}
	if closeFiles(theirs); err != nil {
		c.trail.write(audit.Record{Event: audit.Exit, Origin: origin, Status: new(wire.StatusNotStarted), Reason: wire.NotStarted})
		return err
	}
	call := box.watcher.Exec(origin, hardened.Process.Args, running.GuestPid)
	for _, stream := range ours {
		_ = stream.SetDeadline(time.Now().Add(helperTimeout)) // a pipe takes one
	}
	go func() {
		_, _ = io.Copy(ours[0], in) // its status tells
		_ = ours[0].Close()
	}()
	size, err := io.Copy(out, io.LimitReader(ours[1], most+1))
	if size > most {
		err = errors.New("it sends more than its scratch can hold")
	}
	// A helper whose output fails lets the other processes go on, and ends.
	_ = ours[1].Close()
	complaint, _ := io.ReadAll(io.LimitReader(ours[2], 1<<10))
	status := wire.StatusKilled
	select {
	case exit := <-running.Exited:
		status = exit.Code()
	case <-time.After(stopTimeout):
		_ = box.runtime.SignalProcess(ctx, c.id, running.GuestPid, unix.SIGKILL) // it may have ended
	}
	if box.watcher.Settle(call); status > 1 {
		c.resumeAll(ctx)
	}
	c.trail.write(audit.Record{Event: audit.Exit, Origin: origin, Status: &status, Reason: wire.Exited})
	if err == nil && status != 0 {
		err = fault.Failf("the sandbox may be at its process or memory limit", "cannot %s the files in scratch: %s",
			verb, cmp.Or(safetext.Line(strings.TrimSpace(string(complaint))), "the helper was killed"))
	}
	return err
}

func closeFiles(files runsc.Stdio) {
	for _, file := range files {
		_ = file.Close() // it may be nil, or closed already
	}
}
