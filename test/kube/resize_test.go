//go:build e2e

package kube

import (
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

func TestResize(t *testing.T) {
	_, n := shared(t)
	sized := func(name, policy string) manifest {
		return manifest{Name: name, Spec: `
terminationGracePeriodSeconds: 1
containers:
- name: a
  image: busybox:1
  resources: {requests: {cpu: 1m, memory: 32Mi}, limits: {memory: 96Mi}}
  resizePolicy: [{resourceName: memory, restartPolicy: ` + policy + `}]`}
	}
	n.Start(sized("restarted", "RestartContainer"), sized("in-place", "NotRequired"))
	restarts := map[string]int{"restarted": 1, "in-place": 0}
	for name := range restarts {
		n.Shell(name, "guest allocate 200").Exits(t, 137)
		n.Kubectl("patch", "pod/"+name, "--subresource=resize", "-p", `{"spec": {"containers": [{"name": "a", "resources": {"limits": {"memory": "256Mi"}}}]}}`).OK(t)
	}
	for name, want := range restarts {
		n.Await(name, func(p pod) bool { return p.Ready() && p.Container("a").Resources.Limits.Memory == "256Mi" })
		n.Shell(name, "guest allocate 200").Prints(t, "allocated")
		n.Shell(name, "guest allocate 400").Exits(t, 137)
		if got := n.Pod(name).Container("a"); got.RestartCount != want {
			t.Errorf("want %d restarts of %s, which is %+v after %v", want, name, got, n.Kubectl("logs", "--previous", name))
		}
	}
}

// This makes the call of kubelet's CPU manager, whose static policy would need a node of its own.
func TestCPUSet(t *testing.T) {
	c, n := shared(t)
	pinned := n.Start(manifest{Name: "pinned", Spec: idle})
	conn, err := grpc.NewClient("unix:"+c.Path(harness.Address), grpc.WithTransportCredentials(insecure.NewCredentials()))
	assert.NoError(t, err)
	defer func() { _ = conn.Close() }()
	all := readCgroup(t, c, pinned, "cpuset", "cpuset.effective_cpus", "cpuset.cpus.effective")
	last := all[strings.LastIndexAny(all, ",-")+1:]
	if last == all {
		t.Fatalf("this test needs two CPUs, and has %s", all)
	}
	_, err = cri.NewRuntimeServiceClient(conn).UpdateContainerResources(t.Context(), &cri.UpdateContainerResourcesRequest{
		ContainerId: strings.TrimPrefix(pinned.Container("a").ContainerID, "containerd://"), Linux: &cri.LinuxContainerResources{CpusetCpus: last},
	})
	assert.NoError(t, err)
	assert.Equal(t, "the sandbox's CPUs", readCgroup(t, c, pinned, "cpuset", "cpuset.effective_cpus", "cpuset.cpus.effective"), last)
	n.Shell("pinned", "echo alive").Prints(t, "alive")
}
