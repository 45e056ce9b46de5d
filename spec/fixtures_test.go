package spec_test

import (
	"encoding/json"
	"errors"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/spec"
	"github.com/bellglass/bellglass/spec/invariants"
	"github.com/bellglass/bellglass/test/assert"
)

// engine names a file in testdata.
type engine string

const (
	ctr     engine = "ctr"
	nerdctl engine = "nerdctl"
	pause   engine = "cri-pause"
	member  engine = "cri-container"
)

var engines = []engine{ctr, nerdctl, pause, member}

// Places that the files in testdata name.
const (
	bundle       = "/run/containerd/tasks/web"
	nerdctlStore = "/var/lib/nerdctl/1935db59"
	podDir       = "/var/lib/kubelet/pods/0b7c1f0e-3d52-4c8e-9a41-6f2d8e5b7a10"
	mib          = 1 << 20
)

func expect[T any](t assert.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// container is a request that a test edits, on a machine that it can edit too.
type container struct {
	spec.Request
	host *fakeHost
}

func readSpec(t assert.T, from engine) *specs.Spec {
	t.Helper()
	data, err := os.ReadFile("testdata/" + string(from) + ".json")
	assert.NoError(t, err)
	var s specs.Spec
	assert.NoError(t, json.Unmarshal(data, &s))
	return &s
}

// newContainer is an engine's default spec, with the files that the engine made.
func newContainer(t assert.T, from engine, profileName string) *container {
	t.Helper()
	profile, err := profiles.DefaultConfig().Profile(profileName)
	assert.NoError(t, err)
	host := newFakeHost()
	c := &container{spec.Request{ID: "web", Bundle: bundle, Spec: readSpec(t, from), Profile: profile, Config: profiles.DefaultConfig(), Host: host}, host}
	for _, m := range c.Spec.Mounts {
		switch name := path.Base(m.Source); {
		case !path.IsAbs(m.Source):
		case name == "shm" || strings.HasPrefix(name, "kube-api-access"):
			host.tmpfs(m.Source)
		case name == "_data":
			host.dir(m.Source, 0)
		default:
			host.file(m.Source, "# the engine's "+name+"\n")
		}
	}
	switch from {
	case pause:
		c.ID = spec.SandboxID(c.Spec)
		c.Spec.Linux.Seccomp = readSpec(t, nerdctl).Linux.Seccomp
	case member:
		c.Sandbox = &spec.Sandbox{Pid: 4242, Hostname: "web", Limits: spec.Limits{Memory: 160 * mib, Processes: 128, CPUQuota: 50_000}}
	}
	return c
}

func (c *container) mount(destination, kind, source string, options ...string) {
	c.Spec.Mounts = append(c.Spec.Mounts, specs.Mount{Destination: destination, Type: kind, Source: source, Options: options})
}

// bind mounts a host path at /mnt.
func (c *container) bind(source string, options ...string) {
	c.mount("/mnt", "bind", source, append([]string{"rbind"}, options...)...)
}

func (c *container) allow(dir string, writable bool) {
	c.Profile.Mounts.Allow = append(c.Profile.Mounts.Allow, profiles.HostPath{Path: dir, Writable: writable})
}

func (c *container) annotate(key, value string) {
	if c.Spec.Annotations == nil {
		c.Spec.Annotations = map[string]string{}
	}
	c.Spec.Annotations[key] = value
}

func (c *container) dropNamespace(kind specs.LinuxNamespaceType) {
	c.Spec.Linux.Namespaces = slices.DeleteFunc(c.Spec.Linux.Namespaces, func(n specs.LinuxNamespace) bool { return n.Type == kind })
}

func (c *container) joinNamespace(kind specs.LinuxNamespaceType, at string) {
	c.dropNamespace(kind)
	c.Spec.Linux.Namespaces = append(c.Spec.Linux.Namespaces, specs.LinuxNamespace{Type: kind, Path: at})
}

func (c *container) setenv(entries ...string) {
	c.Spec.Process.Env = append(c.Spec.Process.Env, entries...)
}

func podVolume(plugin, name string) string {
	return podDir + "/volumes/kubernetes.io~" + plugin + "/" + name
}

func encode[T any](t assert.T, value T) string {
	t.Helper()
	data, err := json.Marshal(value)
	assert.NoError(t, err)
	return string(data)
}

// harden runs Harden, and checks what must hold whatever the spec is: the input
// is untouched, a refusal says why, and a result meets every invariant.
func (c *container) harden(t assert.T) (*spec.Result, *spec.Refusal) {
	t.Helper()
	before := encode(t, c.Spec) + encode(t, c.Profile)
	result, err := spec.Harden(c.Request)
	expect(t, "Harden changed its input", encode(t, c.Spec)+encode(t, c.Profile), before)
	if err != nil {
		return nil, asRefusal(t, err)
	}
	violations := invariants.Check(result.Spec, invariants.Context{Bundle: c.Bundle, Profile: c.Profile, AllowedHooks: c.Config.AllowedHooks, LayersInMemory: result.Layers.InMemory()})
	if len(violations) > 0 {
		t.Errorf("invariants: %v", violations)
	}
	return result, nil
}

func asRefusal(t assert.T, err error) *spec.Refusal {
	t.Helper()
	refusal, ok := errors.AsType[*spec.Refusal](err)
	if !ok || len(refusal.Reasons) == 0 {
		t.Fatalf("got %v, want a refusal", err)
	}
	text := refusal.Error()
	if !strings.HasPrefix(text, "bellglass refused ") || strings.Count(text, "\n") != 2*len(refusal.Reasons) || strings.ContainsAny(text, "\x00\x1b\r") {
		t.Errorf("badly formed refusal %q", text)
	}
	for _, reason := range refusal.Reasons {
		if reason.Rule == "" || reason.Cause == "" || reason.Hint == "" {
			t.Errorf("incomplete reason %+v", reason)
		}
	}
	return refusal
}

func (c *container) mustHarden(t assert.T) *spec.Result {
	t.Helper()
	result, refusal := c.harden(t)
	if refusal != nil {
		t.Fatalf("%v", refusal)
	}
	return result
}

// optionsAt joins the options of the mount at a place; "" if there is none.
func optionsAt(r *spec.Result, destination string) string {
	return strings.Join(mountAt(r, destination).Options, ",")
}

func mountAt(r *spec.Result, destination string) specs.Mount {
	for _, m := range r.Spec.Mounts {
		if m.Destination == destination {
			return m
		}
	}
	return specs.Mount{}
}

func bindAt(t assert.T, r *spec.Result, destination string) spec.Bind {
	t.Helper()
	i := slices.IndexFunc(r.Binds, func(b spec.Bind) bool { return b.Target == mountAt(r, destination).Source })
	if i < 0 {
		t.Fatalf("no bind at %s", destination)
	}
	return r.Binds[i]
}

func fileAt(t assert.T, r *spec.Result, destination string) string {
	t.Helper()
	i := slices.IndexFunc(r.Files, func(f spec.File) bool { return f.Path == mountAt(r, destination).Source })
	if i < 0 || !strings.Contains(optionsAt(r, destination), ",ro,") {
		t.Fatalf("no read-only generated file at %s", destination)
	}
	return string(r.Files[i].Content)
}

func TestEnginesDefaultsPassUnderEveryBuiltin(t *testing.T) {
	for _, from := range engines {
		for _, profile := range profiles.BuiltinNames() {
			t.Run(string(from)+"/"+profile, func(t *testing.T) {
				c := newContainer(t, from, profile)
				result := c.mustHarden(t)
				expect(t, "command", result.Spec.Process.Args, c.Spec.Process.Args)
				expect(t, "role", result.Role, map[engine]spec.Role{pause: spec.Pause, member: spec.PodMember}[from])
			})
		}
	}
}

func BenchmarkHarden(b *testing.B) {
	c := newContainer(b, nerdctl, profiles.Default)
	for b.Loop() {
		_, err := spec.Harden(c.Request)
		assert.NoError(b, err)
	}
}
