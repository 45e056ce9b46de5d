//go:build e2e

package vm

import (
	"fmt"
	"strings"
	"testing"

	"github.com/containerd/containerd/v2/pkg/oci"
	"github.com/opencontainers/runtime-spec/specs-go"
)

// Starts are slow here, so one container goes through all that can befall it.
func TestContainerLife(t *testing.T) {
	eachEngine(t, func(t *testing.T, e engine) {
		c := e.create(t, oci.WithProcessArgs("sh", "-c", "trap 'exec sleep 999' USR1; while :; do :; done"),
			oci.WithMemoryLimit(64*mebibyte), oci.WithCPUCFS(50_000, 100_000), oci.WithPidsLimit(64))
		box := c.start()
		c.killShim()
		box.wantGone(t, c.ID())

		// The name of the cgroup, and of the scope, is free again.
		box = c.start()
		box.wantAllOfGVisor(t, c.ID())
		box.wantNoOOMProtection(t)

		// systemd takes back what it does not know to be delegated.
		e.systemctl("daemon-reload").OK(t)
		box.wantFiles(t, map[string]string{
			"memory.high": fmt.Sprint(64 * mebibyte), "memory.max": fmt.Sprint(128 * mebibyte),
			"memory.swap.max": "0", "cpu.max": "50000 100000", "pids.max": "384",
		})
		box.wantCores(t, 0.4, 0.6)
		if s := c.stats(); s.GetMemory().GetUsageLimit() != 64*mebibyte || s.GetMemory().GetUsage() < 4*mebibyte ||
			s.GetCPU().GetUsageUsec() < 1e6 || s.GetCPU().GetNrThrottled() == 0 || s.GetPids().GetCurrent() == 0 {
			t.Errorf("after seconds of work under a limit the stats are %v", s)
		}

		c.update(&specs.LinuxResources{CPU: &specs.LinuxCPU{Quota: new(int64(-1))}, Memory: &specs.LinuxMemory{Limit: new(int64(160 * mebibyte))}})
		box.wantCores(t, 0.7, 1.1)
		c.wantExec(0, "sh", "-c", "kill -USR1 1; exec guest allocate 80")
		c.wantExec(137, "guest", "allocate", "192")
		c.awaitOOMEvent()
		c.wantExec(0, "true")

		c.remove()
		box.wantGone(t, c.ID())
		// The hog reached the limit, and was gone before the container ended.
		if peak := e.auditedPeak(t, c.ID()); peak.MemoryBytes < 150*mebibyte || peak.MemoryBytes > 224*mebibyte || peak.CPUMillis < 2000 {
			t.Errorf("the audit log gives the peak as %+v, want about 160 MiB and seconds of CPU time", peak)
		}
	})
}

// nerdctl picks the systemd driver by itself here, and warns of that unless the
// runtime is given by its short name.
func TestNerdctlOutOfMemory(t *testing.T) {
	hog := run("nerdctl", "-n", namespace, "run", "--rm", "--runtime", "bellglass.v1", "--net=none", "--memory=64m", busybox, "guest", "allocate", "80")
	hog.Exits(t, 137)
	if !strings.HasPrefix(hog.Stderr, "bellglass: out of memory") {
		t.Errorf("want the notice, and no warning before it, from %v", hog)
	}
}
