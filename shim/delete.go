package shim

import (
	"context"
	"errors"
	"sync"

	"github.com/containerd/containerd/api/events"
	task "github.com/containerd/containerd/api/runtime/task/v3"
	"github.com/containerd/containerd/v2/core/runtime"
	"github.com/containerd/log"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/bellglass/bellglass/internal/wire"
)

// Delete removes a process that is not running.
func (s *service) Delete(ctx context.Context, r *task.DeleteRequest) (*task.DeleteResponse, error) {
	if _, err := s.container(r.ID); err != nil {
		s.awaitCreate() // containerd deletes what its client has given up creating
	}
	return s.delete(ctx, r)
}

func (s *service) awaitCreate() {
	s.creating.Lock()
	defer s.creating.Unlock()
}

func (s *service) delete(ctx context.Context, r *task.DeleteRequest) (*task.DeleteResponse, error) {
	c, p, err := s.process(r.ID, r.ExecID)
	if err != nil {
		return nil, err
	}
	ctx = context.WithoutCancel(ctx)
	state := p.state()
	if state.created() {
		if err := c.kill(ctx, p); err != nil {
			return nil, err
		}
	}
	if state.running() && !state.killed || !awaitAll(stopTimeout, p) {
		return nil, wrongState("%q is still running; kill it first", p.id)
	}
	state = p.state()
	response := &task.DeleteResponse{Pid: uint32(state.pid), ExitStatus: uint32(state.exitStatus), ExitedAt: timestamppb.New(state.exitedAt)}

	if p != c.init {
		p.closeStreams()
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.execs[p.id] == p {
			delete(c.execs, p.id)
		}
		return response, nil
	}

	c.deleting.Lock()
	defer c.deleting.Unlock()
	if c.deleted {
		return response, nil
	}
	if err := c.release(ctx); err != nil {
		return nil, err
	}
	c.deleted = true
	c.events.publish(runtime.TaskDeleteEventTopic, &events.TaskDelete{
		ContainerID: c.id, Pid: response.Pid, ExitStatus: response.ExitStatus, ExitedAt: response.ExitedAt,
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.containers, c.id); len(s.containers) == 0 {
		s.shutDownUnlessTold()
	}
	return response, nil
}

// release frees all that the container holds. It copes with one that was only
// partly made, and can be called again after a failure.
func (c *container) release(ctx context.Context) error {
	box := c.sandbox
	var err error
	if c.isRoot() {
		err = box.close()
	}
	if c.needsRunscDelete() {
		// What runsc fails to remove goes with the sandbox and the work folder.
		if err := box.runtime.Delete(ctx, c.id); err != nil {
			log.G(ctx).WithError(err).Warn("runsc could not delete the container")
			if !c.isRoot() {
				_ = box.killIfStuck(err) // logged above
			}
		}
		c.knownToRunsc = false
	}
	if c.binds != nil {
		c.binds.Close()
	}

	// Together, since each may wait for a client that does not read.
	var closing sync.WaitGroup
	closing.Go(c.init.closeStreams)
	c.mu.Lock()
	for _, p := range c.execs {
		closing.Go(func() {
			c.abandon(p, wire.StatusKilled)
			p.closeStreams()
		})
	}
	c.mu.Unlock()
	closing.Wait()
	return errors.Join(err, clearBundle(c.bundle))
}

// needsRunscDelete spares the common case a process: for a sandbox that has
// ended, all that a delete adds is to run the hooks.
func (c *container) needsRunscDelete() bool {
	switch {
	case !c.knownToRunsc:
		return false
	case c.hardened.Spec.Hooks != nil:
		return true
	case c.isRoot():
		return c.sandbox.cgroup == nil // then nothing else ends the gofer
	}
	return c.sandbox.isAlive()
}

func (p *process) closeStreams() {
	if streams := p.state().streams; streams != nil {
		streams.Close()
	}
}
