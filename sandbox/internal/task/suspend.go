package task

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/containerd/containerd/api/services/tasks/v1"
	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/pkg/cio"
	"github.com/containerd/errdefs"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/hostpath"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/sandbox/internal/volumes"
)

// A suspended sandbox is a container that has an image in its own folder, and
// no task that runs. To resume it is to make a task: the shim finds the image.
const (
	// labelSuspension names that folder, which need not exist.
	labelSuspension  = "io.bellglass.suspension"
	suspensionLayout = "bellglass/suspended/v1"
	// Suspended is such a container's Status.
	Suspended containerd.ProcessStatus = "suspended"
	// wakeTries allows for a shim that leaves, or a killed caller's resume that ends, just then.
	wakeTries = 20
)

// planSuspension gives a kept sandbox its folder. With no data folder it cannot be suspended.
func (box *Container) planSuspension(r *Request) error {
	c := box.client
	dir, err := volumes.DataDir(path.Join(suspensionLayout, c.Namespace, claimName(box.ID, box.labels[labelClaim])), os.Geteuid() == 0 && !c.Rootless)
	if err == nil && r.Kept {
		box.labels[labelSuspension], r.Keeping.Suspension = dir, dir
	} else if err != nil && r.Keeping.SuspendsIdle {
		return err
	}
	r.Settings = r.Keeping.Before(r.Settings)
	return nil
}

// suspension is empty unless the label names a folder of this very container's.
func (box *Container) suspension() string {
	if dir := box.labels[labelSuspension]; filepath.IsAbs(dir) && filepath.Base(dir) == claimName(box.ID, box.labels[labelClaim]) {
		return dir
	}
	return ""
}

// hasImage holds where it cannot tell, since a sandbox with none counts as ended, and is removed.
func (box *Container) hasImage() bool {
	dir := box.suspension()
	_, err := os.Lstat(filepath.Join(dir, wire.SuspendedImage))
	return dir != "" && !errors.Is(err, fs.ErrNotExist)
}

// wasSuspended holds from the start of the first suspend on.
func (box *Container) wasSuspended() bool {
	_, err := os.Lstat(box.suspension())
	return err == nil
}

// dropSuspension follows the end of the task of a container that is about to go. A
// resume that is under way would make another, which nothing could then find.
func (box *Container) dropSuspension(ctx context.Context) error {
	unlock, err := box.lockSuspension(ctx)
	if err != nil {
		if _, absent := os.Lstat(box.suspension()); errors.Is(absent, fs.ErrNotExist) {
			return nil
		}
		return err
	}
	defer unlock()
	task, err := box.api.Task(ctx, nil)
	if err == nil {
		err = destroy(ctx, task)
	}
	if ignoreNotFound(err) != nil {
		return err
	}
	return os.RemoveAll(box.suspension())
}

// lockSuspension keeps other callers from deleting or making the task.
func (box *Container) lockSuspension(ctx context.Context) (unlock func(), err error) {
	for {
		dir, err := hostpath.Lock(box.suspension(), unix.LOCK_EX|unix.LOCK_NB)
		switch {
		case err == nil:
			return func() { _ = dir.Close() }, nil
		case errors.Is(err, fs.ErrNotExist):
			return nil, notRunning(box.ID, nil)
		case !errors.Is(err, unix.EWOULDBLOCK):
			return nil, fault.Failf("run it as the user who started the sandbox", "cannot open the folder of the suspended sandbox %s: %w", box.ID, err)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// Save has the shim write an image of the sandbox's processes to dir, which must not exist.
func (box *Container) Save(ctx context.Context, dir string) error {
	ctx = box.client.scope(ctx)
	asked := wire.Save{ID: newToken(), Dir: dir}
	watch := box.watch(ctx, asked.ID)
	defer watch.stop()
	task, _, err := box.running(ctx)
	if err != nil {
		return err
	}
	if err = task.Update(ctx, func(_ context.Context, _ *containerd.Client, info *containerd.UpdateTaskInfo) error {
		info.Resources = &asked
		return nil
	}); err != nil {
		_, err = watch.failure(ctx, err)
	}
	return err
}

// Suspend saves the sandbox and deletes its task. One that is suspended already is no error.
func (box *Container) Suspend(ctx context.Context) error {
	ctx = box.client.scope(ctx)
	if box.suspension() == "" {
		return fault.Refusef("start it anew with 'bellglass start', with HOME set", "the sandbox %s has no folder to be suspended in", box.ID)
	}
	if err := os.MkdirAll(box.suspension(), 0o700); err != nil {
		return fault.Failf("check its permissions, and the room on its disk", "cannot make the folder for the suspended sandbox: %w", err)
	}
	unlock, err := box.lockSuspension(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	status, err := box.status(ctx)
	switch {
	case err != nil:
		return box.client.explain(ctx, err)
	case status == containerd.Paused:
		return fault.Refusef("let it go on first", "the sandbox %s is paused", box.ID)
	case status == containerd.Running || !box.hasImage():
		// Only the answer may have been lost, as in a restart of containerd.
		if err := box.whileOurs(ctx, func() error { return box.Save(ctx, "") }); err != nil && !box.hasImage() {
			return err
		}
	}
	_ = box.deleteStoppedTask(ctx) // or the resume does
	return nil
}

// deleteStoppedTask kills nothing: a task that has not stopped may be all that is left of the sandbox.
func (box *Container) deleteStoppedTask(ctx context.Context) error {
	if status, err := box.status(ctx); err != nil || status != containerd.Stopped {
		return err
	}
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	return box.whileOurs(ctx, func() error {
		_, err := box.client.api.TaskService().Delete(ctx, &tasks.DeleteTaskRequest{ContainerID: box.ID})
		return err
	})
}

// Wake resumes the sandbox if it is suspended, and otherwise does nothing.
func (box *Container) Wake(ctx context.Context) error { return box.Resume(ctx, false) }

// Resume is Wake. With filesOnly, a suspended sandbox starts with none of its processes.
func (box *Container) Resume(ctx context.Context, filesOnly bool) (err error) {
	ctx = box.client.scope(ctx)
	if !box.wasSuspended() {
		return nil
	}
	unlock, err := box.lockSuspension(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	for try := range wakeTries {
		var status containerd.ProcessStatus
		status, err = box.status(ctx)
		if err == nil && status != containerd.Created && (status == containerd.Running || !box.hasImage()) {
			return nil
		} else if err == nil {
			var final bool
			if final, err = box.restore(ctx, status, filesOnly); final {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Duration(try) * 50 * time.Millisecond):
		}
	}
	return box.client.explain(ctx, err)
}

// restore reports whether another try would end in the same way.
func (box *Container) restore(ctx context.Context, status containerd.ProcessStatus, filesOnly bool) (final bool, err error) {
	if err := box.deleteStoppedTask(ctx); err != nil {
		return false, err
	}
	mark := filepath.Join(box.suspension(), wire.SuspendedImage, wire.FilesOnlyMark)
	if err = os.RemoveAll(mark); err == nil && filesOnly { // a caller that was killed may have left one
		err = os.WriteFile(mark, nil, 0o600)
	}
	if err != nil {
		return true, err
	}
	watch := box.watch(ctx, box.ID)
	defer watch.stop()
	step := context.WithoutCancel(ctx)
	if err = box.whileOurs(step, func() (err error) {
		var task containerd.Task
		if status == containerd.Created { // by a caller that was killed
			task, err = box.api.Task(step, nil)
		} else {
			task, err = box.api.NewTask(step, cio.NullIO)
		}
		if err == nil {
			err = task.Start(step)
		}
		return err
	}); err == nil {
		return true, ctx.Err()
	}
	outcome := watch.flush(ctx)
	if outcome == nil || outcome.Reason == wire.Suspended {
		return errdefs.IsNotFound(err) && !box.hasImage(), err
	}
	_ = box.deleteStoppedTask(ctx) // or the next try does
	flaw := *fault.Of(errorOf(outcome))
	flaw.Cause = "cannot resume " + box.ID + ", which stays suspended: " + flaw.Cause
	return true, &flaw
}

// Exec starts a command in the container, which it first resumes if need be. env
// adds to the container's environment, and an empty dir is the container's.
func (box *Container) Exec(ctx context.Context, args, env []string, dir string, stdio Stdio) (p *Process, err error) {
	err = box.whileAwake(ctx, func() (reached bool, err error) {
		p, err = box.exec(ctx, args, env, dir, stdio)
		// The shim saves no sandbox that has taken an exec.
		return p != nil && p.api != nil, err
	})
	return p, err
}

// whileAwake resumes the sandbox for a call, and repeats one that a suspend has kept from reaching it.
func (box *Container) whileAwake(ctx context.Context, call func() (reached bool, err error)) error {
	for try := 1; ; try++ {
		if err := box.Wake(ctx); err != nil {
			return err
		}
		before := box.taskPid(ctx)
		reached, err := call()
		if err == nil || reached || try == wakeTries || !box.hasImage() && box.taskPid(ctx) == before {
			return err
		}
	}
}

// taskPid tells one life of a sandbox from the next. It is 0 for one that has had only one.
func (box *Container) taskPid(ctx context.Context) uint32 {
	if !box.wasSuspended() {
		return 0
	}
	answer, _ := box.client.api.TaskService().Get(box.client.scope(ctx), &tasks.GetRequest{ContainerID: box.ID}) // 0 without a task
	return answer.GetProcess().GetPid()
}

// IsSuspended is false where it cannot tell.
func (box *Container) IsSuspended(ctx context.Context) bool {
	return box.summary(box.client.scope(ctx)).Status == Suspended
}

// CheckRuns says why the sandbox does not.
func (box *Container) CheckRuns(ctx context.Context) error {
	_, _, err := box.running(box.client.scope(ctx))
	return err
}

// hasEnded needs the lock only since a resume passes from an image to a task.
func (box *Container) hasEnded(ctx context.Context) bool {
	if box.wasSuspended() {
		dir, err := hostpath.Lock(box.suspension(), unix.LOCK_EX|unix.LOCK_NB)
		if err != nil {
			return false
		}
		defer func() { _ = dir.Close() }()
	}
	// Without a task it is either being made, or from before a reboot.
	status, err := box.status(ctx)
	return err == nil && (status == containerd.Stopped || status == "" && time.Since(box.created) > stepTimeout) && !box.hasImage()
}

// AskedVolumes are the folders that Create has named to the shim as the image's volumes.
func (box *Container) AskedVolumes(ctx context.Context) ([]string, error) {
	ctx = box.client.scope(ctx)
	spec, err := box.api.Spec(ctx)
	if err != nil {
		return nil, box.client.explain(ctx, err)
	}
	return strings.FieldsFunc(spec.Annotations[wire.AnnotationVolumes], func(r rune) bool { return r == ',' }), nil
}
