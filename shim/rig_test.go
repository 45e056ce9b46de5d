package shim

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	apievents "github.com/containerd/containerd/api/events"
	task "github.com/containerd/containerd/api/runtime/task/v3"
	runtimeoptions "github.com/containerd/containerd/api/types/runtimeoptions/v1"
	"github.com/containerd/containerd/v2/core/events"
	"github.com/containerd/containerd/v2/pkg/namespaces"
	"github.com/containerd/containerd/v2/pkg/shutdown"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/test/assert"
)

// rig is a task service over the fake runsc and a fake cgroup.
type rig struct {
	*service
	t      *testing.T
	ctx    context.Context
	dir    string
	cgroup fakeCgroup
	heard  publisher
	// settings go in the runtime options of each create.
	settings string
}

func newRig(t *testing.T) *rig {
	ctx, cancel := context.WithTimeout(namespaces.WithNamespace(context.Background(), "test"), time.Minute)
	r := &rig{t: t, ctx: ctx, dir: t.TempDir()}
	assert.NoError(t, os.Chmod(r.dir, 0o700))
	t.Setenv(fakeDirEnv, r.dir)
	r.configure("")
	_, exit := shutdown.WithShutdown(ctx)
	r.service = newService(ctx, &r.heard, exit, func() {})
	r.makeCgroup = r.cgroup.make
	t.Cleanup(func() {
		defer cancel()
		for _, id := range r.containerIDs() {
			_, _ = r.Kill(ctx, &task.KillRequest{ID: id, Signal: uint32(unix.SIGKILL)})
			r.wait(id, "")
			r.remove(id, "")
		}
		_, _ = r.Shutdown(ctx, nil)
	})
	return r
}

func (r *rig) file(name ...string) string { return filepath.Join(append([]string{r.dir}, name...)...) }

func (r *rig) write(name, text string) {
	assert.NoError(r.t, os.MkdirAll(filepath.Dir(r.file(name)), 0o700))
	assert.NoError(r.t, os.WriteFile(r.file(name), []byte(text), 0o600))
}

func (r *rig) read(name string) string {
	content, _ := os.ReadFile(r.file(name))
	return string(content)
}

// configure writes the config, with more keys or tables.
func (r *rig) configure(more string) {
	self, err := os.Executable()
	assert.NoError(r.t, err)
	r.write("config.toml", fmt.Sprintf("version = 1\naudit_dir = %q\nrunsc.path = %q\n%s", r.file("audit"), self, more))
}

// change alters a container's spec or its request.
type change func(*specs.Spec, *task.CreateTaskRequest)

func env(entries ...string) change {
	return func(s *specs.Spec, _ *task.CreateTaskRequest) { s.Process.Env = append(s.Process.Env, entries...) }
}

func command(args ...string) change {
	return func(s *specs.Spec, _ *task.CreateTaskRequest) { s.Process.Args = args }
}

func script(text string) change { return command("sh", "-c", text) }

func inPod(role string) change {
	return func(s *specs.Spec, _ *task.CreateTaskRequest) {
		s.Annotations = map[string]string{"io.kubernetes.cri.container-type": role, "io.kubernetes.cri.sandbox-id": "pod"}
	}
}

// create makes a container that sleeps, with its output in ID.out and ID.err. Its
// root is read-only, since only root could mount layers.
func (r *rig) create(id string, changes ...change) error {
	options, err := anypb.New(&runtimeoptions.Options{ConfigPath: r.file("config.toml"), ConfigBody: []byte(r.settings)})
	assert.NoError(r.t, err)
	request := &task.CreateTaskRequest{ID: id, Bundle: r.file(id), Options: options, Stdout: r.file(id + ".out"), Stderr: r.file(id + ".err")}
	s := &specs.Spec{
		Version: specs.Version, Root: &specs.Root{Path: "rootfs", Readonly: true}, Process: &specs.Process{Args: []string{"sleep", "60"}, Cwd: "/"},
		Linux: &specs.Linux{CgroupsPath: "/asked", Namespaces: []specs.LinuxNamespace{{Type: "pid"}, {Type: "ipc"}, {Type: "network"}}},
	}
	for _, change := range changes {
		change(s, request)
	}
	content, err := json.Marshal(s)
	assert.NoError(r.t, err)
	r.write(id+"/config.json", string(content))
	_, err = r.Create(r.ctx, request)
	return err
}

// exec adds a process, with its output in ID.out and ID.err.
func (r *rig) exec(id, execID string, changes ...change) error {
	s := &specs.Spec{Process: &specs.Process{Args: []string{"sleep", "60"}, Cwd: "/"}}
	for _, change := range changes {
		change(s, nil)
	}
	content, err := json.Marshal(s.Process)
	assert.NoError(r.t, err)
	_, err = r.Exec(r.ctx, &task.ExecProcessRequest{
		ID: id, ExecID: execID, Spec: &anypb.Any{Value: content}, Stdout: r.file(execID + ".out"), Stderr: r.file(execID + ".err"),
	})
	return err
}

func (r *rig) start(id, execID string) error {
	_, err := r.Start(r.ctx, &task.StartRequest{ID: id, ExecID: execID})
	return err
}

func (r *rig) run(id string, changes ...change) {
	r.t.Helper()
	assert.NoError(r.t, r.create(id, changes...))
	assert.NoError(r.t, r.start(id, ""))
}

func (r *rig) runExec(id, execID string, changes ...change) {
	r.t.Helper()
	assert.NoError(r.t, r.exec(id, execID, changes...))
	assert.NoError(r.t, r.start(id, execID))
}

func (r *rig) kill(id, execID string, signal unix.Signal) error {
	_, err := r.Kill(r.ctx, &task.KillRequest{ID: id, ExecID: execID, Signal: uint32(signal)})
	return err
}

func (r *rig) wait(id, execID string) int {
	r.t.Helper()
	exit, err := r.Wait(r.ctx, &task.WaitRequest{ID: id, ExecID: execID})
	assert.NoError(r.t, err)
	return int(exit.ExitStatus)
}

func (r *rig) remove(id, execID string) {
	r.t.Helper()
	_, err := r.Delete(r.ctx, &task.DeleteRequest{ID: id, ExecID: execID})
	assert.NoError(r.t, err)
}

func (r *rig) status(id, execID string) string {
	r.t.Helper()
	state, err := r.State(r.ctx, &task.StateRequest{ID: id, ExecID: execID})
	assert.NoError(r.t, err)
	return state.Status.String()
}

func (r *rig) eventually(condition func() error) {
	r.t.Helper()
	for deadline := time.Now().Add(20 * time.Second); condition() != nil && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
	assert.NoError(r.t, condition())
}

func (r *rig) wantEvents(want string) {
	r.t.Helper()
	r.events.flush(r.ctx)
	r.heard.mu.Lock()
	defer r.heard.mu.Unlock()
	assert.Equal(r.t, "the events", strings.Join(r.heard.names, " "), want)
}

// outcome is the last that has been published. It does not wait for the queue.
func (r *rig) outcome() wire.Outcome {
	r.t.Helper()
	r.heard.mu.Lock()
	defer r.heard.mu.Unlock()
	if r.heard.outcome == nil {
		r.t.Fatalf("no outcome among %v", r.heard.names)
	}
	return *r.heard.outcome
}

// ended waits for a process, and returns its status and its outcome.
func (r *rig) ended(id, execID string) (int, wire.Outcome) {
	r.t.Helper()
	status := r.wait(id, execID)
	r.events.flush(r.ctx)
	return status, r.outcome()
}

func (r *rig) lastRecord() (record audit.Record) {
	r.t.Helper()
	logs, _ := filepath.Glob(r.file("audit", "*.jsonl"))
	assert.Equal(r.t, "the number of logs", len(logs), 1)
	lines := slices.Collect(strings.Lines(r.read("audit/" + filepath.Base(logs[0]))))
	assert.NoError(r.t, json.Unmarshal([]byte(lines[len(lines)-1]), &record))
	return record
}

// nothingLeft looks for the work folder, the cgroup, the sandbox, its watcher and descriptors.
func (r *rig) nothingLeft(id string) {
	r.t.Helper()
	_, err := os.Lstat(workDir(r.file(id)))
	assert.Equal(r.t, "the work folder is gone", os.IsNotExist(err), true)
	assert.Equal(r.t, "the cgroup exists", r.cgroup.exists.Load(), false)
	assert.Equal(r.t, "the cgroup is watched", r.cgroup.watched.Load(), false)
	assert.Equal(r.t, "containers", len(r.containerIDs()), 0)
	r.eventually(func() error {
		if pid := r.read(id + ".pid"); pid != "" && unix.Access("/proc/"+pid, unix.F_OK) == nil {
			return fmt.Errorf("the sandbox %s is left", pid)
		}
		stacks := make([]byte, 1<<20)
		if bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte("trace.(*Watcher)")) {
			return errors.New("the sandbox is still watched")
		}
		links, _ := filepath.Glob("/proc/self/fd/*")
		for _, link := range links {
			target, _ := os.Readlink(link)
			if strings.HasPrefix(target, r.file(id)) || strings.HasPrefix(target, "/memfd:") {
				return fmt.Errorf("%s is still open", target)
			}
		}
		return nil
	})
}

// publisher names each event by its topic, and an exit by its process too.
type publisher struct {
	mu      sync.Mutex
	names   []string
	outcome *wire.Outcome
}

func (p *publisher) Publish(_ context.Context, topic string, event events.Event) error {
	// Slow, so that an error which did not wait for its outcome gets ahead of it.
	time.Sleep(5 * time.Millisecond)
	p.mu.Lock()
	defer p.mu.Unlock()
	name := filepath.Base(topic)
	switch event := event.(type) {
	case *wire.Outcome:
		p.outcome = event
	case *apievents.TaskExit:
		name += ":" + event.ID
	}
	p.names = append(p.names, name)
	return nil
}

func (*publisher) Close() error { return nil }

type fakeCgroup struct {
	makeError, updateError, closeError error

	exists, watched atomic.Bool
	kills           atomic.Uint64
}

func (c *fakeCgroup) make(_ context.Context, asked string, record func(string) error) (hostCgroup, error) {
	if c.makeError != nil {
		return nil, c.makeError
	}
	c.exists.Store(true)
	return c, record(c.Path())
}

type closer func() error

func (c closer) Close() error { return c() }

func (c *fakeCgroup) Guard(func()) (io.Closer, error) {
	c.watched.Store(true)
	return closer(func() error { c.watched.Store(false); return nil }), nil
}

func (c *fakeCgroup) Close() error {
	c.exists.Store(c.closeError != nil)
	return c.closeError
}

func (c *fakeCgroup) Update(*specs.LinuxResources) error { return c.updateError }
func (c *fakeCgroup) OOMKills() uint64                   { return c.kills.Load() }
func (*fakeCgroup) Path() string                         { return "/made" }
func (*fakeCgroup) Entrance() *os.File                   { return nil }
func (*fakeCgroup) Join(int) error                       { return nil }
func (*fakeCgroup) Stats() (proto.Message, error)        { return empty, nil }
func (*fakeCgroup) Peak() (int64, time.Duration)         { return 0, 0 }
func (*fakeCgroup) DropOOMProtection()                   {}
func (*fakeCgroup) Kill()                                {}
func (*fakeCgroup) Stalled() bool                        { return false }
func (*fakeCgroup) Held() (int64, int64)                 { return 0, 0 }
func (*fakeCgroup) Lend(float64) error                   { return nil }
func (*fakeCgroup) Shed()                                {}
