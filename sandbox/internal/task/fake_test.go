package task

import (
	"context"
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"

	apievents "github.com/containerd/containerd/api/events"
	containers "github.com/containerd/containerd/api/services/containers/v1"
	events "github.com/containerd/containerd/api/services/events/v1"
	tasks "github.com/containerd/containerd/api/services/tasks/v1"
	"github.com/containerd/containerd/api/types"
	tasktypes "github.com/containerd/containerd/api/types/task"
	"github.com/containerd/containerd/v2/core/runtime"
	"github.com/containerd/typeurl/v2"
	"github.com/opencontainers/runtime-spec/specs-go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/test/assert"
)

// fake is a containerd with one running container, "box", and room for one exec.
// Its exec does nothing until the test writes to its streams or ends it.
type fake struct {
	tasks.UnimplementedTasksServer
	// An exec or a start fails with its error, after outcome, if any, is published.
	execErr, startErr error
	outcome           *wire.Outcome

	bus    chan *types.Envelope
	exited chan struct{}

	mu                sync.Mutex // guards the rest
	request           *tasks.ExecProcessRequest
	stdout, stderr    *os.File
	status            uint32
	signals           []uint32
	started, ended    bool
	deleted, detached bool
	inputEnded        bool
}

var empty = &emptypb.Empty{}

func newFake(t *testing.T) (*fake, *Container) {
	f := &fake{bus: make(chan *types.Envelope, 16), exited: make(chan struct{})}
	dir := t.TempDir()
	listener, err := net.Listen("unix", filepath.Join(dir, "s"))
	assert.NoError(t, err)
	server := grpc.NewServer()
	tasks.RegisterTasksServer(server, f)
	events.RegisterEventsServer(server, fakeEvents{bus: f.bus})
	containers.RegisterContainersServer(server, fakeContainers{})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)

	client, err := Connect(listener.Addr().String(), "test")
	assert.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })
	client.runtimeDir = dir
	box, err := client.Load(t.Context(), "box")
	assert.NoError(t, err)
	return f, box
}

func (f *fake) locked(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
}

func (f *fake) publish(topic string, event any) {
	packed, _ := typeurl.MarshalAnyToProto(event)
	f.bus <- &types.Envelope{Topic: topic, Event: packed}
}

func (f *fake) publishOutcome() {
	if f.outcome != nil {
		f.outcome.ContainerID, f.outcome.ID = "box", f.request.ExecID
		f.publish(wire.Topic, f.outcome)
	}
}

// exit ends the exec, once it has written to its streams.
func (f *fake) exit(status uint32, stdout, stderr string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	_, _ = f.stdout.WriteString(stdout)
	_, _ = f.stderr.WriteString(stderr)
	_, _ = f.stdout.Close(), f.stderr.Close()
	f.publishOutcome()
	f.publish(runtime.TaskExitEventTopic, &apievents.TaskExit{ContainerID: "box", ID: f.request.ExecID})
	f.status, f.ended = status, true
	close(f.exited)
}

func (f *fake) Get(_ context.Context, r *tasks.GetRequest) (*tasks.GetResponse, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	state := tasktypes.Status_RUNNING
	if r.ExecID != "" && (f.ended || !f.started) {
		state = tasktypes.Status_STOPPED
	}
	return &tasks.GetResponse{Process: &tasktypes.Process{ID: "box", Status: state}}, nil
}

func (f *fake) Exec(_ context.Context, r *tasks.ExecProcessRequest) (*emptypb.Empty, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.request = r; f.execErr != nil {
		f.publishOutcome()
	}
	return empty, f.execErr
}

func (f *fake) Start(context.Context, *tasks.StartRequest) (_ *tasks.StartResponse, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.startErr != nil {
		f.publishOutcome()
		return nil, f.startErr
	}
	if f.stdout, err = os.OpenFile(f.request.Stdout, os.O_WRONLY, 0); err == nil {
		f.stderr, err = os.OpenFile(f.request.Stderr, os.O_WRONLY, 0)
	}
	f.started = true
	return &tasks.StartResponse{}, err
}

func (f *fake) Wait(ctx context.Context, _ *tasks.WaitRequest) (*tasks.WaitResponse, error) {
	select {
	case <-f.exited:
		return &tasks.WaitResponse{ExitStatus: f.status}, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (f *fake) Kill(_ context.Context, r *tasks.KillRequest) (*emptypb.Empty, error) {
	var ended bool
	if f.locked(func() { ended, f.signals = f.ended, append(f.signals, r.Signal) }); ended {
		return nil, status.Error(codes.NotFound, "process already finished")
	}
	f.exit(128+r.Signal, "", "")
	return empty, nil
}

func (f *fake) ResizePty(_ context.Context, r *tasks.ResizePtyRequest) (*emptypb.Empty, error) {
	f.locked(func() { f.detached = r.Width == wire.DetachWidth })
	return empty, nil
}

func (f *fake) CloseIO(context.Context, *tasks.CloseIORequest) (*emptypb.Empty, error) {
	f.locked(func() { f.inputEnded = true })
	return empty, nil
}

func (f *fake) DeleteProcess(context.Context, *tasks.DeleteProcessRequest) (*tasks.DeleteResponse, error) {
	f.locked(func() { f.deleted = true })
	return &tasks.DeleteResponse{}, nil
}

type fakeEvents struct {
	events.UnimplementedEventsServer
	bus chan *types.Envelope
}

func (f fakeEvents) Publish(_ context.Context, r *events.PublishRequest) (*emptypb.Empty, error) {
	f.bus <- &types.Envelope{Topic: r.Topic, Event: r.Event}
	return empty, nil
}

func (f fakeEvents) Subscribe(_ *events.SubscribeRequest, stream events.Events_SubscribeServer) (err error) {
	for err == nil {
		select {
		case envelope := <-f.bus:
			err = stream.Send(envelope)
		case <-stream.Context().Done():
			return nil
		}
	}
	return err
}

type fakeContainers struct {
	containers.UnimplementedContainersServer
}

func (fakeContainers) Get(_ context.Context, r *containers.GetContainerRequest) (*containers.GetContainerResponse, error) {
	labels, found := map[string]map[string]string{"box": {labelKind: kindOf(true)}, "foreign": nil}[r.ID]
	if !found {
		return nil, status.Error(codes.NotFound, "no such container")
	}
	spec, err := json.Marshal(specs.Spec{Process: &specs.Process{Cwd: "/app", Env: []string{"A=image", "B=image"}}})
	return &containers.GetContainerResponse{Container: &containers.Container{ID: r.ID, Labels: labels, Spec: &anypb.Any{Value: spec}}}, err
}
