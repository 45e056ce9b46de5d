package cluster

import (
	"errors"
	"os"
	"strings"

	"github.com/bellglass/bellglass/test/harness"
)

// RestartCommand is a program on the node that restarts containerd, as
// systemctl would on a real one.
const RestartCommand = "/run/cluster/restart-containerd"

const (
	containerdSupervisor = "/run/cluster/containerd"
	containerdPIDFile    = "/run/cluster/containerd.pid"
)

// As under its systemd unit, containerd always comes back and shims stay.
const supervisorScript = `#!/bin/sh
while :; do
	containerd &
	echo $! >` + containerdPIDFile + `
	wait
	sleep 0.2
done
`

const restartScript = `#!/bin/sh
pid=$(cat ` + containerdPIDFile + `)
kill -s "${1:-TERM}" "$pid" 2>/dev/null
while [ "$(cat ` + containerdPIDFile + `)" = "$pid" ] || [ ! -s ` + containerdPIDFile + ` ]; do sleep 0.05; done
`

// Version 2 is the one that every containerd from 1.7 on can read.
const baseConfig = `# The test node's containerd.
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]

[plugins."io.containerd.nri.v1.nri"]
  disable = true

[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "` + harness.PauseImage + `"
  # Neither can be had without CAP_SYS_RESOURCE and CAP_MAC_ADMIN.
  restrict_oom_score_adj = true
  disable_apparmor = true

[plugins."io.containerd.grpc.v1.cri".registry]
  config_path = "/etc/containerd/certs.d"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "` + harness.Runc + `"
`

const debianCNIConfig = `
[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "/usr/lib/cni"
`

const handlerConfig = `
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.bellglass]
  runtime_type = "` + harness.Bellglass + `"
  pod_annotations = ["io.bellglass.*", "dev.gvisor.*"]
`

func containerdConfig(options Options) string {
	config := baseConfig
	if _, err := os.Stat("/opt/cni/bin/bridge"); err != nil {
		config += debianCNIConfig
	}
	if options.Handler {
		config += handlerConfig
	}
	return config
}

// RestartContainerd kills containerd with SIGKILL, leaving shims and pods
// alone, and waits for a new one to answer.
func (c *Cluster) RestartContainerd() error {
	if err := c.Run(RestartCommand, "KILL").Failure(); err != nil {
		return err
	}
	return c.awaitContainerd()
}

// ContainerdPID is the running containerd's process ID on the node.
func (c *Cluster) ContainerdPID() string {
	text, _ := os.ReadFile(c.Path(containerdPIDFile))
	return strings.TrimSpace(string(text))
}

func (c *Cluster) awaitContainerd() error {
	return c.await("containerd", func() error {
		plugins := c.Ctr("--connect-timeout", "1s", "plugins", "list", "type==io.containerd.grpc.v1,id==cri")
		if err := plugins.Failure(); err != nil {
			return err
		}
		if !strings.HasSuffix(strings.TrimSpace(plugins.Stdout), "ok") {
			return errors.New(plugins.Stdout)
		}
		return nil
	})
}
