package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/bellglass/bellglass/test/harness"
)

const criConfig = `version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.nri.v1.nri"]
  disable = true
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "` + harness.PauseImage + `"
  restrict_oom_score_adj = true
  disable_apparmor = true
  cni.bin_dir = %q
  containerd.default_runtime_name = "` + harness.Runc + `"
`

const podNetwork = `{"cniVersion": "1.0.0", "name": "pods", "plugins": [
  {"type": "bridge", "bridge": "pods0", "isGateway": true, "ipam": {"type": "host-local", "subnet": "10.99.0.0/16"}}]}`

// podOptions turn CRI on, with a handler named after each runtime.
func podOptions() harness.Options {
	plugins := "/opt/cni/bin"
	if _, err := os.Stat(plugins + "/bridge"); err != nil {
		plugins = "/usr/lib/cni"
	}
	config := fmt.Sprintf(criConfig, plugins)
	for _, c := range runtimes {
		config += fmt.Sprintf("  containerd.runtimes.%q.runtime_type = %[1]q\n", c.runtime)
	}
	return harness.Options{
		ContainerdConfig: config, Env: []string{"CONTAINERD_NAMESPACE=k8s.io"},
		Images: []harness.Image{harness.Busybox(), harness.Pause()},
		Files:  map[string]string{"/etc/cni/net.d/10-pods.conflist": podNetwork},
	}
}

func measurePods(d *harness.Daemon, s settings) (table, error) {
	t := newTable(runtimes)
	conn, err := grpc.NewClient("unix:"+d.Path(harness.Address), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return t, err
	}
	defer func() { _ = conn.Close() }()
	service := cri.NewRuntimeServiceClient(conn)
	// CRI learns of imported images a moment later.
	if err := harness.Await(10*time.Second, func() error { return cyclePod(service, runc, nil) }); err != nil {
		return t, err
	}
	cells, err := inTurn(runtimes, s.rounds, func(c contender) (sample, error) {
		start := time.Now()
		err := cyclePod(service, c, nil)
		return sample{figure: time.Since(start).Seconds() * 1000}, err
	})
	if err != nil {
		return t, err
	}
	stats, err := inTurn(runtimes, max(s.rounds/8, 1), func(c contender) (sample, error) { return timeStats(service, c) })
	t.rows = []row{
		{"Pod start and removal", "ms", cells, targets{gvisorShim.name: 1}},
		{"Stats of a pod's container", "µs", stats, targets{runc.name: 1}},
	}
	return t, err
}

// cyclePod makes the calls that kubelet makes for a pod with one container.
// use, if any, is called while that runs.
func cyclePod(service cri.RuntimeServiceClient, c contender, use func(ctx context.Context, container string) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), harness.DefaultTimeout)
	defer cancel()
	name, namespaces := newID(), &cri.NamespaceOption{Pid: cri.NamespaceMode_CONTAINER}
	config := &cri.PodSandboxConfig{
		Metadata: &cri.PodSandboxMetadata{Name: name, Namespace: "default", Uid: name},
		Linux:    &cri.LinuxPodSandboxConfig{SecurityContext: &cri.LinuxSandboxSecurityContext{NamespaceOptions: namespaces}},
	}
	pod, err := service.RunPodSandbox(ctx, &cri.RunPodSandboxRequest{Config: config, RuntimeHandler: c.runtime})
	if err != nil {
		return err
	}
	container, err := service.CreateContainer(ctx, &cri.CreateContainerRequest{
		PodSandboxId: pod.GetPodSandboxId(), SandboxConfig: config,
		Config: &cri.ContainerConfig{
			Metadata: &cri.ContainerMetadata{Name: "main"}, Image: &cri.ImageSpec{Image: harness.BusyboxImage}, Command: []string{"sleep", "86400"},
			Linux: &cri.LinuxContainerConfig{SecurityContext: &cri.LinuxContainerSecurityContext{NamespaceOptions: namespaces}},
		},
	})
	if err != nil {
		return err
	}
	if _, err := service.StartContainer(ctx, &cri.StartContainerRequest{ContainerId: container.GetContainerId()}); err != nil {
		return err
	}
	if use != nil {
		if err := use(ctx, container.GetContainerId()); err != nil {
			return err
		}
	}
	if _, err := service.StopPodSandbox(ctx, &cri.StopPodSandboxRequest{PodSandboxId: pod.GetPodSandboxId()}); err != nil {
		return err
	}
	_, err = service.RemovePodSandbox(ctx, &cri.RemovePodSandboxRequest{PodSandboxId: pod.GetPodSandboxId()})
	return err
}
