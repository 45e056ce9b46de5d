package shim

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"

	task "github.com/containerd/containerd/api/runtime/task/v3"
	"github.com/containerd/containerd/v2/pkg/shim"
	"github.com/containerd/containerd/v2/pkg/shutdown"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/bellglass/bellglass/shim/internal/reaper"
)

// service is the task service of one sandbox and the containers in it.
type service struct {
	events *eventQueue
	exit   shutdown.Service
	// containerd is the address of its socket.
	containerd string
	// claim is called by each create.
	claim func()
	// removeSocket is called when the shim exits. By then the bundle, which names it, may be gone.
	removeSocket func()
	makeCgroup   cgroupMaker

	// creating is held by a create, and guards sandbox, trail and closed.
	creating sync.Mutex
	sandbox  *sandbox
	trail    *trail
	closed   bool

	mu         sync.Mutex // guards containers
	containers map[string]*container
}

var empty = &emptypb.Empty{}

func newService(ctx context.Context, publisher shim.Publisher, exit shutdown.Service, claim func()) *service {
	reaper.Run()
	s := &service{
		events: newEventQueue(ctx, publisher), exit: exit, claim: claim, removeSocket: func() {},
		makeCgroup: makeCgroup, containers: map[string]*container{},
	}
	if address, err := shim.ReadAddress(addressFile); err == nil {
		socket := strings.TrimPrefix(address, "unix://")
		s.removeSocket = socketRemover(socket)
		go sweepSockets(filepath.Dir(socket))
	}
	return s
}

func (s *service) container(id string) (*container, error) {
	c, err := s.lookUp(id)
	if err == nil {
		c.awaitBoot()
	}
	return c, err
}

func (s *service) lookUp(id string) (*container, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.containers[id]; c != nil {
		return c, nil
	}
	return nil, notFound("container %q does not exist", id)
}

// process finds an exec, or with no execID the container's first process.
func (s *service) process(id, execID string) (*process, error) {
	c, err := s.container(id)
	if err != nil {
		return nil, err
	}
	if execID == "" {
		return c.init, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.execs[execID]; p != nil {
		return p, nil
	}
	return nil, notFound("exec %q does not exist", execID)
}

// Connect tells containerd the pids of the shim and the task.
func (s *service) Connect(_ context.Context, r *task.ConnectRequest) (*task.ConnectResponse, error) {
	response := &task.ConnectResponse{ShimPid: uint32(os.Getpid())}
	if c, err := s.lookUp(r.ID); err == nil {
		response.TaskPid = uint32(c.init.state().pid)
	}
	return response, nil
}

// Checkpoint is refused: an image of the sandbox could be restored without the rules.
func (s *service) Checkpoint(_ context.Context, r *task.CheckpointTaskRequest) (*emptypb.Empty, error) {
	return nil, refusal(r.ID, "a checkpoint was requested", "use 'bellglass suspend' or 'bellglass snapshot save', or keep state in a volume")
}
