package shim

import (
	"context"
	"errors"
	"time"

	"github.com/containerd/containerd/api/events"
	task "github.com/containerd/containerd/api/runtime/task/v3"
	"github.com/containerd/containerd/v2/core/mount"
	"github.com/containerd/containerd/v2/core/runtime"
	"github.com/containerd/containerd/v2/pkg/namespaces"
	"github.com/containerd/log"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/shim/internal/catalog"
	"github.com/bellglass/bellglass/spec"
)

// Create hardens a container and makes it, in a new sandbox or in its pod's.
func (s *service) Create(ctx context.Context, r *task.CreateTaskRequest) (*task.CreateTaskResponse, error) {
	began := time.Now()
	s.claim()
	s.creating.Lock()
	defer s.creating.Unlock()
	if _, err := s.container(r.ID); err == nil {
		return nil, alreadyExists("container %q already exists", r.ID)
	}
	c := newContainer(r, s.events)
	c.beforeExit = s.takeRemoval
	if err := s.create(ctx, c, r); err != nil {
		if left := c.release(); left != nil {
			log.G(ctx).WithError(left).Warn("cannot undo a failed create")
		}
		s.events.publishFailure(ctx, r.ID, r.ID, err)
		return nil, err
	}
	s.sandbox = c.sandbox
	c.countCreate(began)
	s.mu.Lock()
	s.containers[c.id] = c
	s.mu.Unlock()

	pid := uint32(c.init.state().pid)
	s.events.publish(runtime.TaskCreateEventTopic, &events.TaskCreate{
		ContainerID: r.ID, Bundle: r.Bundle, Rootfs: r.Rootfs, Pid: pid,
		IO: &events.TaskIO{Stdin: r.Stdin, Stdout: r.Stdout, Stderr: r.Stderr, Terminal: r.Terminal},
	})
	go c.watchOnceBooted()
	return &task.CreateTaskResponse{Pid: pid}, nil
}

// create records why it fails, and leaves the undoing to its caller.
func (s *service) create(ctx context.Context, c *container, r *task.CreateTaskRequest) error {
	if s.closed {
		return wrongState("try again", "this shim is shutting down")
	}
	asked, err := readSpec(r.Bundle)
	if err != nil {
		return err
	}
	request := spec.Request{ID: r.ID, Bundle: r.Bundle, Spec: asked, Host: spec.LocalHost(spec.RootPath(r.Bundle, asked))}
	namespace, _ := namespaces.Namespace(ctx)
	c.keeping.catalog = catalog.Catalog{Address: s.containerd, Namespace: namespace, Container: r.ID}
	request.Catalog = c.keeping.catalog
	c.rootMounts = mount.FromProto(r.Rootfs)
	if err = s.place(ctx, c, r, &request); err == nil {
		err = c.judge(ctx, request)
	}
	if err != nil {
		c.trail.recordRefusal(c.init.origin, asked.Process, err)
		return err
	}
	err = c.bootUntilAnswer(ctx)
	if _, refused := errors.AsType[*spec.Refusal](err); refused {
		c.trail.recordRefusal(c.init.origin, asked.Process, err)
	} else if err != nil {
		c.init.recordEnd(false, wire.StatusNotStarted, wire.Outcome{})
	}
	return err
}

// judge hardens the spec and has it approved. All that only the shim knows goes
// in before the rules run, so that nothing edits what comes out.
func (c *container) judge(ctx context.Context, request spec.Request) (err error) {
	if err := c.openBundle(); err != nil {
		return err
	}
	if asked := request.Spec.Process; asked != nil {
		// The client's word counts, since it holds the other end.
		asked.Terminal = c.init.endpoints.Terminal
	}
	if asked := request.Spec.Linux; asked != nil && c.isRoot() {
		asked.CgroupsPath = c.sandbox.reserveCgroup(ctx, asked.CgroupsPath, c.record)
	}
	if c.hardened, err = spec.Harden(request); err != nil {
		return err
	}
	if err := c.findSaved(); err != nil {
		return err
	}
	profile := c.sandbox.profile
	if reasons := c.approve(ctx, c.hardened.Spec.Process, audit.Record{
		Event: audit.Create, Origin: c.init.origin, Changes: c.hardened.Changes, Digest: profile.Digest(), Syscalls: string(profile.Audit.Syscalls),
		Detail: c.keeping.note(),
	}); reasons != nil {
		return c.hardened.Refuse(reasons)
	}
	c.init.timeout, c.init.noNotice = c.sandbox.containerTimeout(c.hardened.Timeout), c.hardened.NoNotice
	return nil
}
