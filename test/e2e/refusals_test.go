//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"testing"

	"github.com/containerd/containerd/api/types/runc/options"
	"github.com/containerd/containerd/v2/core/containers"
	"github.com/containerd/containerd/v2/pkg/cio"
	"github.com/containerd/containerd/v2/pkg/oci"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

// "The host" here is the bed, whose namespaces and folders are the test's own.
func TestRequestsForTheHostAreRefused(t *testing.T) {
	b := newBed(t, files{"/var/lib/private/file": "private"})
	for flag, rule := range map[string]string{
		"--privileged":                     "privileged",
		"--network=host":                   "host-namespace",
		"--pid=host":                       "host-namespace",
		"--ipc=host":                       "host-namespace",
		"--volume=/var/lib/private:/mnt":   "host-mount",
		"--device=/dev/null:/dev/other":    "devices",
		"--publish=127.0.0.1:8080:80":      "network",
		"--annotation=dev.gvisor.flag.a=b": "runsc",
		"--annotation=io.bellglass.typo=1": "annotations",
	} {
		result := b.NerdctlRun(flag, busybox, "echo", "it ran")
		result.Fails(t, "bellglass refused", rule+": ", "hint: ")
		assert.Equal(t, flag+": the output", result.Stdout, "")
		b.NothingLeft(t)
	}
	b.Nerdctl("ps", "--all", "--quiet").Prints(t, "")
}

func TestRefusalListsEveryReason(t *testing.T) {
	b := newBed(t, files{"/var/lib/private/file": "private"})
	phrases := []string{`(profile "default")`, "host-mount: /var/lib/private", "mounts.allow", "host-namespace: ", "devices: "}
	b.NerdctlRun("--network=host", "--volume=/var/lib/private:/mnt", "--device=/dev/null:/dev/other", busybox, "true").Fails(t, "bellglass refused container", phrases...)
	b.CtrRun("--net-host", "--mount=type=bind,src=/var/lib/private,dst=/mnt,options=rbind", "--device=/dev/null", busybox, "web", "true").
		Fails(t, `bellglass refused container "web"`, phrases...)
}

func TestOnlyListedHooksRun(t *testing.T) {
	b := newBed(t, files{"/etc/hook": "#!/bin/sh\ntouch /run/hook-ran\n"})
	a := newAPI(t, b)
	hooked := a.container(t, "hooked", "true", func(_ context.Context, _ oci.Client, _ *containers.Container, spec *oci.Spec) error {
		spec.Hooks = &specs.Hooks{CreateRuntime: []specs.Hook{{Path: "/etc/hook"}}}
		return nil
	})
	_, err := hooked.NewTask(a.ctx, cio.NullIO)
	assert.Contains(t, fmt.Sprint(err), "hooks: ")
	b.Host(t, "test ! -e /run/hook-ran")

	assert.NoError(t, b.WriteFile(configPath, "version = 1\nallowed_hooks = [\"/etc/hook\"]\n"))
	assert.Equal(t, "the status", a.finish(t, a.create(t, hooked, cio.NullIO)), 0)
	b.Host(t, "test -e /run/hook-ran")
}

func TestExposedPortIsNotARequest(t *testing.T) {
	exposing := harness.Busybox().With("bellglass.test/exposing:1")
	exposing.Config.ExposedPorts = map[string]struct{}{"80/tcp": {}}
	newBed(t, nil, exposing).NerdctlRun(exposing.Name, "echo", "ran").Prints(t, "ran")
}

func TestCheckpointIsRefused(t *testing.T) {
	b := newBed(t, nil)
	id := b.Idle(t)
	b.Ctr("task", "checkpoint", "--image-path=/var/lib/checkpoint", id).Fails(t, "bellglass refused")
	b.Exec(id, "echo", "alive").Prints(t, "alive")
}

// runc's options can name another binary to run as the host's root.
func TestAnotherRuntimesOptionsAreRefused(t *testing.T) {
	b := newBed(t, files{"/etc/other-runtime": "#!/bin/sh\ntouch /run/other-ran\n"})
	a := newAPI(t, b)
	a.options = &options.Options{BinaryName: "/etc/other-runtime", SystemdCgroup: true}
	_, err := a.container(t, "optioned", "true").NewTask(a.ctx, cio.NullIO)
	assert.Contains(t, fmt.Sprint(err), "bellglass refused")
	b.Host(t, "test ! -e /run/other-ran")
}
