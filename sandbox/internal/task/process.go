package task

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"
	"syscall"
	"time"

	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/pkg/cio"
	"github.com/containerd/errdefs"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
)

// ErrDetached is what Wait returns after Detach.
var ErrDetached = errors.New("the process was detached, and runs on")

// End is how a process ended.
type End struct {
	// Outcome has a Detail unless the process ran and simply exited.
	wire.Outcome
	Status int
	Took   time.Duration
	// HeldOpen is set if something that it started keeps a stream, whose further
	// output is dropped. Flooded adds that some was on its way.
	HeldOpen, Flooded bool
}

// Process is a container's first process, or an exec. It is cancelled if the
// context of its start ends, or if one of its streams fails.
type Process struct {
	box     *Container
	api     containerd.Process
	watch   *watch
	streams *streams
	// claim is an exec's own. A first process is removed with its container.
	claim *claim

	detach   sync.Once
	detached chan struct{}
	// end and err are set when done closes.
	done chan struct{}
	end  End
	err  error
}

// newProcess should come early: containerd takes a moment to begin a subscription.
func (box *Container) newProcess(ctx context.Context, id string) *Process {
	return &Process{box: box, watch: box.watch(ctx, id), detached: make(chan struct{}), done: make(chan struct{})}
}

// start opens the streams in dir, has create make the process, and runs it.
func (p *Process) start(ctx context.Context, dir string, stdio Stdio, create func(context.Context, cio.Creator) (containerd.Process, error)) (_ *Process, err error) {
	if p.streams, err = openStreams(dir, stdio); err != nil {
		return nil, p.finish(ctx, End{}, err)
	}
	step, endStep := uninterrupted(ctx)
	defer endStep()
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var exited <-chan containerd.ExitStatus
	if err = ctx.Err(); err == nil {
		p.api, err = create(step, p.streams.creator)
	}
	if err == nil {
		exited, err = p.api.Wait(lasting)
	}
	if err = cmp.Or(err, ctx.Err()); err == nil {
		err = p.whileOurs(lasting, func() error { return p.api.Start(lasting) })
	}
	if err != nil {
		cancel()
		end, err := p.watch.failure(ctx, err)
		return p, p.finish(ctx, end, err)
	}
	p.streams.copy(func() {
		// Any other error says that it has ended.
		for errdefs.IsUnavailable(p.whileOurs(lasting, func() error { return p.api.CloseIO(lasting, containerd.WithStdinCloser) })) {
		}
	})
	go func() {
		defer cancel()
		end, err := p.attend(ctx, exited)
		_ = p.finish(ctx, end, err) // Wait returns it
	}()
	return p, nil
}

// whileOurs guards a call to a first process. An exec's ID is never used again.
func (p *Process) whileOurs(ctx context.Context, do func() error) error {
	if p.claim != nil {
		return do()
	}
	return p.box.whileOurs(ctx, do)
}

// finish frees all that the process holds, and passes err on.
func (p *Process) finish(ctx context.Context, end End, err error) error {
	var cleanupErr error
	if p.claim != nil && p.api != nil && !errors.Is(err, ErrDetached) {
		cleanupErr = p.remove(ctx)
	}
	p.watch.stop()
	if p.streams != nil {
		p.streams.close()
	}
	if p.claim != nil {
		p.claim.release(cleanupErr)
	}
	p.end, p.err = end, err
	close(p.done)
	return err
}

func (p *Process) remove(ctx context.Context) error {
	heldOpen, patience := p.streams.heldOpen.Load(), cancelTimeout
	if heldOpen {
		// The shim would wait seconds more for the stream, and finishes without us.
		patience = 250 * time.Millisecond
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	if err := destroy(ctx, p.api); !heldOpen || ctx.Err() == nil {
		return err
	}
	return nil
}

// Done closes when Wait would return.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait returns once the process has ended and its output has been delivered.
func (p *Process) Wait() (End, error) {
	<-p.done
	return p.end, p.err
}

// Signal returns os.ErrProcessDone if the process has ended.
func (p *Process) Signal(ctx context.Context, signal syscall.Signal) error {
	return p.call(ctx, func(ctx context.Context) error { return p.api.Kill(ctx, signal) })
}

// Resize sets the size of the process's terminal.
func (p *Process) Resize(ctx context.Context, size specs.Box) error {
	return p.call(ctx, func(ctx context.Context) error { return p.api.Resize(ctx, uint32(size.Width), uint32(size.Height)) })
}

// Detach leaves an exec running, with no input and its output dropped.
func (p *Process) Detach(ctx context.Context) error {
	if err := p.Resize(ctx, specs.Box{Width: wire.DetachWidth}); err != nil {
		return err
	}
	p.detach.Do(func() { close(p.detached) })
	<-p.done
	return nil
}

func (p *Process) call(ctx context.Context, do func(context.Context) error) error {
	ctx = p.box.client.scope(ctx)
	switch err := p.whileOurs(ctx, func() error { return do(ctx) }); {
	case errdefs.IsNotFound(err):
		return os.ErrProcessDone
	case err != nil:
		return p.box.client.explain(ctx, err)
	}
	return nil
}
