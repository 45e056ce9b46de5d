//go:build e2e

package vm

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

// A pod is driven through CRI, with the test in kubelet's part.
type pod struct {
	cri.RuntimeServiceClient
	t      *testing.T
	ctx    context.Context
	id     string
	config *cri.PodSandboxConfig
	// parent is the cgroup that kubelet would make, and box is the sandbox's.
	parent, box cgroup
}

// startPod makes the pod's cgroup with the limit parentMemory, and a sandbox in it.
func startPod(t *testing.T, driver, name, parentMemory string, resources *cri.LinuxContainerResources) *pod {
	t.Helper()
	conn, err := grpc.NewClient("unix:"+harness.Address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	assert.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	t.Cleanup(cancel)

	parent, pattern := "kubepods/pod"+name, "/*"
	if driver == "systemd" {
		slice := "kubepods-pod" + name + ".slice"
		parent, pattern = "kubepods.slice/"+slice, "/cri-containerd-*.scope/sandbox"
		sh(`systemctl start $0 && systemctl set-property --runtime $0 MemoryMax=$1 MemorySwapMax=0`, slice, parentMemory).OK(t)
	} else {
		sh(`cd /sys/fs/cgroup && mkdir -p $0 && echo +cpu +memory +pids | tee cgroup.subtree_control kubepods/cgroup.subtree_control
			echo $1 >$0/memory.max`, parent, parentMemory).OK(t)
	}
	p := &pod{RuntimeServiceClient: cri.NewRuntimeServiceClient(conn), t: t, ctx: ctx, parent: cgroup("/sys/fs/cgroup/" + parent)}
	p.config = &cri.PodSandboxConfig{
		Metadata: &cri.PodSandboxMetadata{Name: name + "-" + driver, Namespace: "default", Uid: name + "-" + driver},
		Linux: &cri.LinuxPodSandboxConfig{
			CgroupParent: "/" + parent, Resources: resources,
			SecurityContext: &cri.LinuxSandboxSecurityContext{NamespaceOptions: ownPIDs},
		},
	}
	started, err := p.RunPodSandbox(ctx, &cri.RunPodSandboxRequest{Config: p.config, RuntimeHandler: "bellglass"})
	assert.NoError(t, err)
	p.id = started.GetPodSandboxId()
	for line := range strings.Lines(run("ctr", "-n", "k8s.io", "tasks", "list").OK(t)) {
		if fields := strings.Fields(line); fields[0] == p.id {
			p.box = cgroupOf(t, fields[1])
		}
	}
	p.box.wantPath(t, parent+pattern)
	return p
}

var ownPIDs = &cri.NamespaceOption{Pid: cri.NamespaceMode_CONTAINER}

func (p *pod) start(name string, command ...string) (id string) {
	p.t.Helper()
	created, err := p.CreateContainer(p.ctx, &cri.CreateContainerRequest{
		PodSandboxId: p.id, SandboxConfig: p.config,
		Config: &cri.ContainerConfig{
			Metadata: &cri.ContainerMetadata{Name: name}, Image: &cri.ImageSpec{Image: busybox}, Command: command,
			Linux: &cri.LinuxContainerConfig{
				Resources:       p.config.GetLinux().GetResources(),
				SecurityContext: &cri.LinuxContainerSecurityContext{NamespaceOptions: ownPIDs},
			},
		},
	})
	assert.NoError(p.t, err)
	_, err = p.StartContainer(p.ctx, &cri.StartContainerRequest{ContainerId: created.GetContainerId()})
	assert.NoError(p.t, err)
	return created.GetContainerId()
}

// wantEnd waits for the reason and the status that kubectl would show.
func (p *pod) wantEnd(id, want string) {
	p.t.Helper()
	var status *cri.ContainerStatus
	eventually(p.t, func() error {
		answer, err := p.ContainerStatus(p.ctx, &cri.ContainerStatusRequest{ContainerId: id})
		if status = answer.GetStatus(); err == nil && status.GetState() != cri.ContainerState_CONTAINER_EXITED {
			return fmt.Errorf("the container is %s", status.GetState())
		}
		return err
	})
	if got := fmt.Sprint(status.GetReason(), " ", status.GetExitCode()); got != want {
		p.t.Errorf("%s ended as %s, want %s", status.GetMetadata().GetName(), got, want)
	}
}

func (p *pod) remove() {
	p.t.Helper()
	_, err := p.StopPodSandbox(p.ctx, &cri.StopPodSandboxRequest{PodSandboxId: p.id})
	assert.NoError(p.t, err)
	_, err = p.RemovePodSandbox(p.ctx, &cri.RemovePodSandboxRequest{PodSandboxId: p.id})
	assert.NoError(p.t, err)
	p.box.wantGone(p.t, p.id)
	entries, err := os.ReadDir(string(p.parent))
	assert.NoError(p.t, err)
	for _, entry := range entries {
		if entry.IsDir() {
			p.t.Errorf("%s is left in %s", entry.Name(), p.parent)
		}
	}
}

// wantStats asks again, as kubelet does, when runsc is too slow to answer.
func (p *pod) wantStats(id string) {
	p.t.Helper()
	plausible := func(cpu *cri.CpuUsage, memory *cri.MemoryUsage, err error) error {
		if err == nil && (cpu.GetUsageCoreNanoSeconds().GetValue() < 1e9 || memory.GetWorkingSetBytes().GetValue() == 0) {
			return fmt.Errorf("after seconds of work the stats are %v and %v", cpu, memory)
		}
		return err
	}
	eventually(p.t, func() error {
		one, err := p.ContainerStats(p.ctx, &cri.ContainerStatsRequest{ContainerId: id})
		return plausible(one.GetStats().GetCpu(), one.GetStats().GetMemory(), err)
	})
	eventually(p.t, func() error {
		all, err := p.PodSandboxStats(p.ctx, &cri.PodSandboxStatsRequest{PodSandboxId: p.id})
		return plausible(all.GetStats().GetLinux().GetCpu(), all.GetStats().GetLinux().GetMemory(), err)
	})
}

func eachDriver(t *testing.T, test func(t *testing.T, driver string)) {
	for _, driver := range []string{"cgroupfs", "systemd"} {
		t.Run(driver, func(t *testing.T) {
			test(t, driver)
		})
	}
}

// The pod's own cgroup is roomy here, so the limits that hold are the shim's.
func TestPodLimits(t *testing.T) {
	eachDriver(t, func(t *testing.T, driver string) {
		p := startPod(t, driver, "limited", "1G", &cri.LinuxContainerResources{
			MemoryLimitInBytes: 64 * mebibyte, CpuQuota: 50_000, CpuPeriod: 100_000,
		})
		busy := p.start("busy", "sh", "-c", "while :; do :; done")
		run("systemctl", "daemon-reload").OK(t)
		p.box.wantFiles(t, map[string]string{"memory.high": fmt.Sprint(96 * mebibyte), "memory.swap.max": "0", "cpu.max": "50000 100000"})
		p.box.wantAllOfGVisor(t, p.id)
		p.box.wantCores(t, 0.4, 0.6)
		p.wantStats(busy)
		_, err := p.StopContainer(p.ctx, &cri.StopContainerRequest{ContainerId: busy})
		assert.NoError(t, err)
		p.wantEnd(busy, "Error 137")

		p.wantEnd(p.start("hog", "guest", "allocate", "112"), "OOMKilled 137")
		p.remove()
	})
}

func TestPodResize(t *testing.T) {
	eachDriver(t, func(t *testing.T, driver string) {
		p := startPod(t, driver, "resized", "1G", &cri.LinuxContainerResources{
			MemoryLimitInBytes: 64 * mebibyte, CpuQuota: 50_000, CpuPeriod: 100_000,
		})
		_, err := p.UpdateContainerResources(p.ctx, &cri.UpdateContainerResourcesRequest{
			ContainerId: p.start("idle", "sleep", "1d"),
			Linux:       &cri.LinuxContainerResources{MemoryLimitInBytes: 128 * mebibyte, CpuQuota: 80_000, CpuPeriod: 100_000, CpusetCpus: "0"},
		})
		assert.NoError(t, err)
		run("systemctl", "daemon-reload").OK(t)
		p.box.wantFiles(t, map[string]string{
			"memory.high": fmt.Sprint(160 * mebibyte), "memory.swap.max": "0", "cpu.max": "80000 100000", "cpuset.cpus.effective": "0",
		})
		p.remove()
	})
}

func TestPodWithoutLimits(t *testing.T) {
	p := startPod(t, "systemd", "unlimited", "192M", nil)
	p.box.wantFiles(t, map[string]string{"memory.high": fmt.Sprint(180 * mebibyte), "cpu.max": "max 100000", "pids.max": "4224"})
	p.wantEnd(p.start("modest", "guest", "allocate", "112"), "Completed 0")
	// This one meets the limit of the cgroup above the sandbox's, less the guard's room.
	p.wantEnd(p.start("hog", "guest", "allocate", "224"), "OOMKilled 137")
	p.remove()
}
