package shim

import (
	"context"
	"fmt"
	"sync"

	"github.com/containerd/containerd/api/events"
	task "github.com/containerd/containerd/api/runtime/task/v3"
	"github.com/containerd/containerd/v2/core/runtime"
	endpoints "github.com/containerd/containerd/v2/pkg/stdio"
	runc "github.com/containerd/go-runc"
	"github.com/containerd/log"

	"github.com/bellglass/bellglass/internal/userns"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/shim/internal/binds"
	"github.com/bellglass/bellglass/shim/internal/reaper"
	"github.com/bellglass/bellglass/shim/internal/runsc"
	"github.com/bellglass/bellglass/shim/internal/stdio"
	"github.com/bellglass/bellglass/spec"
)

// Create hardens a container and makes it, in a new sandbox or in its pod's.
func (s *service) Create(ctx context.Context, r *task.CreateTaskRequest) (*task.CreateTaskResponse, error) {
	s.creating.Lock()
	defer s.creating.Unlock()
	if _, err := s.container(r.ID); err == nil {
		return nil, alreadyExists("container %q exists already", r.ID)
	}
	request, box, err := s.place(r)
	if err != nil {
		return nil, err
	}
	c := &container{
		id: r.ID, bundle: r.Bundle, sandbox: box, events: s.events,
		init:   newProcess(r.ID, endpoints.Stdio{Stdin: r.Stdin, Stdout: r.Stdout, Stderr: r.Stderr, Terminal: r.Terminal}),
		record: &record{bundle: r.Bundle}, asking: make(chan struct{}, 1), execs: map[string]*process{},
	}
	if err := c.create(ctx, r, request); err != nil {
		// release undoes whichever steps were taken.
		if err := c.release(context.WithoutCancel(ctx)); err != nil {
			log.G(ctx).WithError(err).Warn("cannot undo a failed create")
		}
		return nil, err
	}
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

// place decides which sandbox a container runs in, and so under which profile.
func (s *service) place(r *task.CreateTaskRequest) (spec.Request, *sandbox, error) {
	request := spec.Request{ID: r.ID, Bundle: r.Bundle}
	if r.Checkpoint != "" || r.ParentCheckpoint != "" {
		return request, nil, refusal(r.ID, "a restore from a checkpoint was requested", "start the container afresh")
	}
	var err error
	if request.Spec, err = readSpec(r.Bundle); err != nil {
		return request, nil, err
	}
	request.Host = spec.LocalHost(spec.RootPath(r.Bundle, request.Spec))

	if box := s.sandbox; box != nil || spec.RoleOf(request.Spec) == spec.PodMember {
		if box == nil || !box.isPod || !box.isAlive() || spec.RoleOf(request.Spec) != spec.PodMember || spec.SandboxID(request.Spec) != box.id {
			return request, nil, refusal(r.ID, "its pod's sandbox is not running under this shim", "start the pod again")
		}
		request.Config, request.Profile = box.config, box.profile
		request.Sandbox = &spec.Sandbox{Pid: box.process.Pid, Hostname: box.hostname, Limits: box.currentLimits()}
		return request, box, nil
	}

	options, err := readOptions(r.ID, r.Options)
	if err != nil {
		return request, nil, err
	}
	if request.Config, err = profiles.FindConfig(options.ConfigPath, userns.Inside()); err != nil {
		return request, nil, err
	}
	if request.Profile, err = spec.SelectProfile(request, options.ConfigBody); err != nil {
		return request, nil, err
	}
	box, err := newSandbox(request)
	return request, box, err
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
	for _, change := range c.hardened.Changes {
		log.G(ctx).WithFields(log.Fields{"id": c.id, "rule": change.Rule}).Debug(change.Detail)
	}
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
		if err := c.sandbox.confine(ctx, c); err != nil {
			return err
		}
	}
	if c.hardened.Role != spec.Pause {
		if err := c.sandbox.admit(hardened.Process.User.UID); err != nil {
			return err
		}
	}
	for _, dir := range c.hardened.EmptyDirs {
		if err := binds.BoundEmptyDir(dir); err != nil {
			return err
		}
	}
	if c.binds, err = binds.Pin(c.hardened.Binds, hardened.Process.User); err != nil {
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
	options := runsc.CreateOptions{Bundle: c.bundle, Stdio: streams.Child(), Crash: box.crashLog}
	if c.init.endpoints.Terminal {
		if options.Console, err = runc.NewTempConsoleSocket(); err != nil {
			return err
		}
		defer options.Console.Close()
	}
	create := func() (int, error) { return box.runtime.Create(ctx, c.id, options) }
	c.knownToRunsc = true
	if c.isRoot() {
		err = c.binds.While(func() (err error) {
			box.process, err = reaper.Adopt(create)
			return err
		})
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
