//go:build e2e

package vm

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/containerd/cgroups/v3/cgroup2/stats"
	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/core/events"
	"github.com/containerd/containerd/v2/pkg/cio"
	"github.com/containerd/containerd/v2/pkg/namespaces"
	"github.com/containerd/containerd/v2/pkg/oci"
	"github.com/containerd/typeurl/v2"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

// An engine is a containerd and a cgroup driver. Most tests call its API,
// since nerdctl takes seconds to start on an emulated processor.
type engine struct {
	name     string
	rootless bool
	// asked is the spec's cgroupsPath, and placed is the pattern of the cgroup
	// that the sandbox must get. ID stands for the container's.
	asked, placed string
}

var engines = []engine{
	{name: "cgroupfs", asked: "/" + namespace + "/ID", placed: namespace + "/ID"},
	{name: "systemd", asked: "system.slice:test:ID", placed: "system.slice/test-ID.scope/sandbox"},
	// A plain path, as ctr gives, lies where no user can make a cgroup.
	{name: "rootless", rootless: true, asked: "/" + namespace + "/ID", placed: userManager + "/user.slice/bellglass-*.scope/sandbox"},
}

func eachEngine(t *testing.T, test func(*testing.T, engine)) {
	for _, e := range engines {
		t.Run(e.name, func(t *testing.T) {
			test(t, e)
		})
	}
}

func (e engine) systemctl(args ...string) harness.Result {
	if e.rootless {
		return asUser(slices.Concat([]string{"systemctl", "--user"}, args)...)
	}
	return run(append([]string{"systemctl"}, args...)...)
}

// auditedPeak is the usage in the record of a container's exit.
func (e engine) auditedPeak(t *testing.T, id string) (peak audit.Peak) {
	t.Helper()
	dir := harness.AuditDir
	if e.rootless {
		dir = "/home/user/.local/state/bellglass"
	}
	files, err := audit.List(dir)
	assert.NoError(t, err)
	for _, file := range files {
		log, err := os.ReadFile(file.Path)
		assert.NoError(t, err)
		_, err = audit.Read(bytes.NewReader(log), func(r audit.Record) bool {
			if r.Event == audit.Exit && r.Container == id && r.Exec == "" && r.Peak != nil {
				peak = *r.Peak
			}
			return true
		})
		assert.NoError(t, err)
	}
	return peak
}

type container struct {
	containerd.Container
	t      *testing.T
	ctx    context.Context
	placed string
	ooms   <-chan *events.Envelope
	task   containerd.Task
}

func (e engine) create(t *testing.T, options ...oci.SpecOpts) *container {
	t.Helper()
	address := harness.Address
	if e.rootless {
		address = rootlessAddress(t)
	}
	client, err := containerd.New(address, containerd.WithTimeout(patience))
	assert.NoError(t, err)
	ctx, cancel := context.WithTimeout(namespaces.WithNamespace(t.Context(), namespace), 3*patience)
	t.Cleanup(func() { cancel(); _ = client.Close() })
	image, err := client.GetImage(ctx, busybox)
	assert.NoError(t, err)

	id := strings.ToLower(rand.Text())
	c := &container{t: t, ctx: ctx, placed: strings.ReplaceAll(e.placed, "ID", id)}
	c.ooms, _ = client.Subscribe(ctx, `topic=="/tasks/oom",event.container_id==`+id)
	c.Container, err = client.NewContainer(ctx, id, containerd.WithRuntime(harness.Bellglass, nil), containerd.WithNewSnapshot(id, image),
		containerd.WithNewSpec(append(options, oci.WithDefaultPathEnv, oci.WithCgroup(strings.ReplaceAll(e.asked, "ID", id)))...))
	assert.NoError(t, err)
	return c
}

func (c *container) start() cgroup {
	c.t.Helper()
	var err error
	c.task, err = c.NewTask(c.ctx, cio.NullIO)
	assert.NoError(c.t, err)
	assert.NoError(c.t, c.task.Start(c.ctx))
	box := cgroupOf(c.t, fmt.Sprint(c.task.Pid()))
	box.wantPath(c.t, c.placed)
	return box
}

func (c *container) killShim() {
	c.t.Helper()
	sh(`shim=$(awk '/^PPid/ { print $2 }' /proc/$0/status); grep -q containerd-shim-bellglass /proc/$shim/cmdline; kill -KILL $shim`,
		fmt.Sprint(c.task.Pid())).OK(c.t)
}

func (c *container) stats() *stats.Metrics {
	c.t.Helper()
	packed, err := c.task.Metrics(c.ctx)
	assert.NoError(c.t, err)
	metrics := &stats.Metrics{}
	assert.NoError(c.t, typeurl.UnmarshalTo(packed.Data, metrics))
	return metrics
}

func (c *container) update(limits *specs.LinuxResources) {
	c.t.Helper()
	assert.NoError(c.t, c.task.Update(c.ctx, containerd.WithResources(limits)))
}

func (c *container) wantExec(status uint32, command ...string) {
	c.t.Helper()
	process, err := c.task.Exec(c.ctx, rand.Text(), &specs.Process{Args: command, Cwd: "/", Env: []string{"PATH=/usr/bin:/bin"}}, cio.NullIO)
	assert.NoError(c.t, err)
	exited, err := process.Wait(c.ctx)
	assert.NoError(c.t, err)
	assert.NoError(c.t, process.Start(c.ctx))
	if exit := <-exited; exit.ExitCode() != status {
		c.t.Fatalf("%q ended with %d (%v), want %d", command, exit.ExitCode(), exit.Error(), status)
	}
}

func (c *container) awaitOOMEvent() {
	c.t.Helper()
	select {
	case <-c.ooms:
	case <-time.After(patience):
		c.t.Error("containerd published no OOM event")
	}
}

func (c *container) remove() {
	c.t.Helper()
	_, err := c.task.Delete(c.ctx, containerd.WithProcessKill)
	assert.NoError(c.t, err)
	assert.NoError(c.t, c.Delete(c.ctx, containerd.WithSnapshotCleanup))
}
