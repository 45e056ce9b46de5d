package shim

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	task "github.com/containerd/containerd/api/runtime/task/v3"
	"github.com/containerd/containerd/api/types"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/spec"
	"github.com/bellglass/bellglass/test/assert"
)

func hostNetwork(s *specs.Spec, _ *task.CreateTaskRequest) {
	s.Linux.Namespaces = s.Linux.Namespaces[:2]
}

func TestRunscGetsWhatTheRulesGave(t *testing.T) {
	r := newRig(t)
	var asked *specs.Spec
	assert.NoError(t, r.create("c", func(s *specs.Spec, _ *task.CreateTaskRequest) { s.Process.Terminal, asked = true, s }))
	asked.Process.Terminal, asked.Linux.CgroupsPath = false, "/made"
	want, err := spec.Harden(spec.Request{
		ID: "c", Bundle: r.file("c"), Spec: asked, Profile: r.sandbox.profile, Config: r.sandbox.config, Host: spec.LocalHost(r.file("c", "rootfs")),
	})
	assert.NoError(t, err)
	given := r.read("c.json")
	assert.NoError(t, writeSpec(r.dir, want.Spec))
	assert.Equal(t, "runsc's spec", given, r.read("config.json"))
}

func TestFailureAtEachStepLeavesNothing(t *testing.T) {
	type request = task.CreateTaskRequest
	for step, e := range map[string]struct {
		spoil  func(*rig, *specs.Spec, *request)
		cause  string
		reason wire.Reason
		// recorded is the last record's event, where there is a log.
		recorded audit.Event
	}{
		"config": {func(r *rig, _ *specs.Spec, _ *request) { r.configure("oops = 1") }, "oops", wire.NotStarted, ""},
		"profile": {func(_ *rig, s *specs.Spec, _ *request) {
			s.Annotations = map[string]string{wire.AnnotationProfile: "x"}
		}, "may not pick", wire.Refused, audit.Refusal},
		"image": {func(_ *rig, _ *specs.Spec, q *request) {
			q.Rootfs = []*types.Mount{{Type: "no-such-filesystem", Source: "none"}}
		}, "mount the image", wire.NotStarted, audit.Refusal},
		"rules": {func(_ *rig, s *specs.Spec, q *request) { hostNetwork(s, q) }, "host's network", wire.Refused, audit.Refusal},
		"policy": {func(r *rig, _ *specs.Spec, _ *request) {
			r.configure("[validator]\nurl = 'http://localhost/v1/data/a'\nsocket = '" + r.file("absent.sock") + "'")
		}, "gave no decision", wire.Refused, audit.Refusal},
		"cgroup": {func(r *rig, _ *specs.Spec, _ *request) { r.cgroup.makeError = errors.New("no cgroup") }, "no cgroup", wire.NotStarted, audit.Exit},
		"limits": {func(r *rig, _ *specs.Spec, _ *request) { r.cgroup.updateError = errors.New("no limit") }, "no limit", wire.NotStarted, audit.Exit},
		"gateway": {func(r *rig, _ *specs.Spec, _ *request) {
			r.write("profiles/open.toml", "version = 1\negress.allow = ['a.example']")
			r.configure("default_profile = 'open'\negress.ca_file = '" + r.file("absent.pem") + "'")
		}, "cannot set up egress", wire.NotStarted, audit.Exit},
		"streams":   {func(_ *rig, _ *specs.Spec, q *request) { q.Stderr = "ftp://x" }, "cannot send output", wire.NotStarted, audit.Exit},
		"runsc":     {func(r *rig, _ *specs.Spec, _ *request) { r.write("fail-create", "no room") }, "runsc create: no room", wire.NotStarted, audit.Exit},
		"old runsc": {func(r *rig, _ *specs.Spec, _ *request) { r.write("fail-features", "") }, "too old", wire.NotStarted, audit.Exit},
	} {
		t.Run(step, func(t *testing.T) {
			r := newRig(t)
			err := r.create("c", func(s *specs.Spec, q *request) { e.spoil(r, s, q) })
			if err == nil {
				t.Fatal("the create worked")
			}
			assert.Contains(t, err.Error(), e.cause)
			assert.Equal(t, "the reason", r.outcome().Reason, e.reason)
			r.wantEvents("outcome")
			if e.recorded != "" {
				assert.Equal(t, "the last record", r.lastRecord().Event, e.recorded)
			}
			r.nothingLeft("c")
		})
	}
}

func TestRefusalComesAsFacts(t *testing.T) {
	r := newRig(t)
	// A refusal is not hidden by a cgroup that cannot be made.
	r.cgroup.makeError = errors.New("no cgroup")
	refused, _ := errors.AsType[*spec.Refusal](r.create("refused", hostNetwork))
	end := r.outcome()
	assert.Equal(t, "the rule", end.Denials[0].Rule, wire.RuleHostNamespace)
	assert.Equal(t, "its subject", end.ContainerID+" "+end.ID+" "+end.Profile, "refused refused default")
	assert.Equal(t, "it has the error's denials", reflect.DeepEqual(end.Denials, refused.Reasons), true)
	assert.Equal(t, "runsc made something", strings.Contains(r.read("calls"), "create"), false)

	r.cgroup.makeError = nil
	r.run("c")
	assert.Contains(t, r.exec("c", "e", env(wire.EnvTimeout+"=soon")).Error(), "refused an exec")
	end = r.outcome()
	assert.Equal(t, "the exec's subject", end.ContainerID+" "+end.ID, "c e")
	assert.Equal(t, "the exec's rule", end.Denials[0].Rule, wire.RuleLimits)
}

func TestFaultInTheSettingsHasNoPlace(t *testing.T) {
	r := newRig(t)
	r.settings = "version = 1\nextends = 'strcit'"
	assert.Contains(t, r.create("c").Error(), "runtime options:2")
	flaw := r.outcome().Fault
	assert.Equal(t, "the kind", flaw.Kind, fault.Refused)
	assert.Equal(t, "it begins with the cause", strings.HasPrefix(flaw.Error(), "unknown profile"), true)
	assert.Contains(t, flaw.Hint, `"strict"`)
}

func TestCommandThatCannotRunHasAShellsStatus(t *testing.T) {
	r := newRig(t)
	r.run("c")
	for _, e := range []struct {
		runsc  string
		status int
		detail string
	}{
		{`urpc: \"error finding executable \\\"gcc\\\" in PATH [/secret]\"`, 127, "gcc: command not found"},
		{"failed to load /a: no such file or directory", 127, "cannot run /a: no such file or directory"},
		{"failed to load /a: permission denied", 126, "cannot run /a: permission denied"},
		{`failed to find initial working directory "/b": no such file`, 126, "cannot enter /b"},
		{"out of order", 128, "runsc exec: out of order"},
	} {
		r.write("fail-exec", e.runsc)
		assert.NoError(t, r.exec("c", "e"))
		err := r.start("c", "e")
		end := r.outcome()
		assert.Equal(t, "the reason", end.Reason, wire.NotStarted)
		assert.Contains(t, end.Detail, e.detail)
		assert.Equal(t, "it is a fault", end.Fault != nil, e.status == wire.StatusNotStarted)
		assert.Equal(t, "PATH is quoted", strings.Contains(err.Error()+end.Detail, "secret"), false)
		assert.Equal(t, "the exit status", r.wait("c", "e"), e.status)
		r.remove("c", "e")
	}
}

func TestMissingProgramStopsItsContainer(t *testing.T) {
	r := newRig(t)
	assert.NoError(t, r.create("c", command("no-such-program")))
	assert.Contains(t, r.start("c", "").Error(), "no-such-program: executable file not found")
	assert.Equal(t, "the outcome's status", r.outcome().Status, wire.StatusNotFound)
	assert.Equal(t, "the exit status", r.wait("c", ""), wire.StatusNotFound)
	r.remove("c", "")
	assert.Equal(t, "the error output", r.read("c.err"), "")
	r.wantEvents("create outcome exit:c delete")
	r.nothingLeft("c")
}
