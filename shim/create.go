package shim

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/containerd/containerd/api/events"
	task "github.com/containerd/containerd/api/runtime/task/v3"
	"github.com/containerd/containerd/v2/core/runtime"
	endpoints "github.com/containerd/containerd/v2/pkg/stdio"
	runc "github.com/containerd/go-runc"
	"github.com/containerd/log"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/shim/internal/mounts"
	"github.com/bellglass/bellglass/shim/internal/reaper"
	"github.com/bellglass/bellglass/shim/internal/runsc"
	"github.com/bellglass/bellglass/shim/internal/stdio"
	"github.com/bellglass/bellglass/shim/internal/trace"
	"github.com/bellglass/bellglass/spec"
)

// Create hardens a container and makes it, in a new sandbox or in its pod's.
func (s *service) Create(ctx context.Context, r *task.CreateTaskRequest) (_ *task.CreateTaskResponse, err error) {
	s.claim()
	s.creating.Lock()
	defer s.creating.Unlock()
	if _, err := s.container(r.ID); err == nil {
		return nil, alreadyExists("container %q already exists", r.ID)
	}
	defer func() {
		if err != nil {
			s.events.publishFailure(ctx, r.ID, r.ID, err)
		}
	}()
	if s.closed {
		return nil, wrongState("this shim is shutting down; try again")
	}
	asked, err := readSpec(r.Bundle)
	if err != nil {
		return nil, err
	}
	c := &container{
		id: r.ID, bundle: r.Bundle, events: s.events,
		init:   newProcess(r.ID, endpoints.Stdio{Stdin: r.Stdin, Stdout: r.Stdout, Stderr: r.Stderr, Terminal: r.Terminal}),
		record: &record{bundle: r.Bundle}, asking: make(chan struct{}, 1), execs: map[string]*process{},
	}
	request := spec.Request{ID: r.ID, Bundle: r.Bundle, Spec: asked, Host: spec.LocalHost(spec.RootPath(r.Bundle, asked))}
	if err = s.place(ctx, c, r, &request); err == nil {
		err = c.create(ctx, r, request)
	}
	if err != nil {
		c.undoCreate(ctx, asked.Process, err)
		return nil, err
	}
	box := c.sandbox
	s.sandbox = box
	s.mu.Lock()
	s.containers[c.id] = c
	s.mu.Unlock()

	pid := uint32(box.process.Pid)
	s.events.publish(runtime.TaskCreateEventTopic, &events.TaskCreate{
		ContainerID: r.ID, Bundle: r.Bundle, Rootfs: r.Rootfs, Pid: pid,
		IO: &events.TaskIO{Stdin: r.Stdin, Stdout: r.Stdout, Stderr: r.Stderr, Terminal: r.Terminal},
	})
	c.watchSandbox()
	return &task.CreateTaskResponse{Pid: pid}, nil
}

// undoCreate records why a create failed, and undoes whichever steps it took.
func (c *container) undoCreate(ctx context.Context, asked *specs.Process, cause error) {
	if _, refused := errors.AsType[*spec.Refusal](cause); refused || !c.approved {
		c.trail.recordRefusal(c.init.origin, asked, cause)
	} else {
		c.recordEnd(c.init, false, wire.StatusNotStarted, wire.Outcome{})
	}
	if c.sandbox == nil {
		return
	}
	if err := c.release(context.WithoutCancel(ctx)); err != nil {
		log.G(ctx).WithError(err).Warn("cannot undo a failed create")
	}
}

func (c *container) create(ctx context.Context, r *task.CreateTaskRequest, request spec.Request) (err error) {
	box := c.sandbox
	checkRunsc := func() error { return nil }
	if c.isRoot() {
		// This overlaps the create, which runs none of the workload.
		checkRunsc = sync.OnceValue(func() error { return box.runtime.Check(ctx) })
		go checkRunsc() //nolint:errcheck // read below
	}
	if err := openBundle(c.bundle, r.Rootfs); err != nil {
		return err
	}
	if c.hardened, err = spec.Harden(request); err != nil {
		return err
	}
	if err := c.approve(ctx, c.init, c.hardened.Spec.Process, c.hardened.Changes); err != nil {
		return err
	}
	c.approved = true
	if err := c.prepareHost(ctx); err != nil {
		return err
	}
	streams, err := stdio.Open(ctx, c.id, c.init.endpoints)
	if err != nil {
		return err
	}
	c.init.update(func(s *processState) { s.streams = streams })

	err = c.launch(ctx, streams)
	// An old runsc fails in obscure ways, so its age is the error to report.
	if tooOld := checkRunsc(); tooOld != nil {
		return tooOld
	}
	if err != nil {
		return err
	}
	if err := c.awaitEgress(); err != nil {
		return err
	}
	c.init.update(func(s *processState) { s.pid = box.process.Pid })
	if c.record.Pid = box.process.Pid; c.isRoot() {
		c.record.StartTime = startTime(box.process.Pid)
	}
	return c.record.save()
}

// prepareHost makes all that the hardened spec refers to.
func (c *container) prepareHost(ctx context.Context) (err error) {
	hardened := c.hardened.Spec
	// The client's word counts, since it holds the other end.
	hardened.Process.Terminal = c.init.endpoints.Terminal
	if c.isRoot() {
		runtime := c.sandbox.runtime
		c.record.Runsc = &recordedRunsc{Path: runtime.Path, Platform: runtime.Platform}
		if err := c.sandbox.observe(c); err != nil {
			return err
		}
		if err := c.sandbox.confine(ctx, c); err != nil {
			return err
		}
	}
	if c.trail != nil {
		c.record.Audit = &recordedAudit{c.trail.log.Path(), c.trail.limits, c.init.origin}
	}
	if c.hardened.Role != spec.Pause {
		if err := c.sandbox.admit(hardened.Process.User.UID); err != nil {
			return err
		}
	}
	for _, dir := range c.hardened.EmptyDirs {
		if err := mounts.BoundEmptyDir(dir); err != nil {
			return err
		}
	}
	if c.binds, err = mounts.Pin(c.hardened.Binds, hardened.Process.User); err != nil {
		return err
	}
	if err := c.prepareEgress(); err != nil {
		return err
	}
	if err := writeHardened(c.bundle, c.hardened); err != nil {
		return err
	}
	return c.record.save()
}

// launch has runsc create the container. runsc takes the mounts and streams of
// a sandbox's first container now, and those of the others at their start.
func (c *container) launch(ctx context.Context, streams *stdio.Streams) (err error) {
	box := c.sandbox
	options := runsc.CreateOptions{Bundle: c.bundle, Stdio: streams.Child(), Crash: box.crashLog, Memory: c.hardened.Limits.Memory}
	if c.isRoot() && box.watcher != nil {
		options.TraceSession, options.DebugLog = trace.Session, box.watcher.DebugLog()
	}
	if c.init.endpoints.Terminal {
		if options.Console, err = runc.NewTempConsoleSocket(); err != nil {
			return err
		}
		defer func() { _ = options.Console.Close() }()
	}
	create := func() (int, error) { return box.runtime.Create(ctx, c.id, options) }
	c.knownToRunsc = true
	if c.isRoot() {
		err = c.withGofer(func() (err error) {
			box.process, err = reaper.Adopt(create)
			return err
		})
		// In a pod, kubelet decides whom the kernel spares.
		if err == nil && box.cgroup != nil && !box.isPod {
			box.cgroup.DropOOMProtection()
		}
	} else {
		_, err = create()
	}
	if err != nil || options.Console == nil {
		return err
	}
	master, err := options.Console.ReceiveMaster()
	if err != nil {
		return fmt.Errorf("receive the terminal: %w", err)
	}
	if err := streams.AttachTerminal(master); err != nil {
		return err
	}
	if size := c.hardened.Spec.Process.ConsoleSize; size != nil {
		return streams.Resize(uint16(size.Width), uint16(size.Height))
	}
	return nil
}
