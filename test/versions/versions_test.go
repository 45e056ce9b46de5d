//go:build e2e

package versions

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/cluster"
	"github.com/bellglass/bellglass/test/harness"
)

// releases run oldest first. The last is the one that every other suite uses.
var releases = []struct{ name, daemon string }{
	{"1.7", "containerd-1.7/containerd"},
	{"2.0", "containerd-2.0/containerd"},
	{"2.3", "containerd-2.3/containerd"},
	{"2.4", "bin/containerd"},
}

const podSpec = `
restartPolicy: Never
volumes: [{name: v, emptyDir: {}}]
initContainers:
- {name: init, image: busybox:1, command: [sh, -ec, "bellglass-probe; echo handed >/v/file"], volumeMounts: &v [{name: v, mountPath: /v}]}
containers:
- {name: a, image: busybox:1, volumeMounts: *v}
- {name: b, image: busybox:1, command: [sh, -c, "echo logged; exit 7"]}`

// TestReleases upgrades one node from release to release. Each gets a fresh
// `bellglass install`, and must take over the pod of the one before.
func TestReleases(t *testing.T) {
	programs := t.TempDir()
	link := filepath.Join(programs, "containerd")
	if err := os.Symlink(harness.Tool(releases[0].daemon), link); err != nil {
		t.Fatal(err)
	}
	c := cluster.New(t, cluster.Options{ContainerdDir: programs, Files: map[string]string{
		"/etc/bellglass/config.toml":       "version = 1\nallowed_profiles = ['few']\n",
		"/etc/bellglass/profiles/few.toml": "version = 1\nlimits.processes = 50\n",
	}})
	const download = "/var/lib/download"
	c.Run("sh", "-ec", `mkdir "$0"; cp -r "$@" "$0"`, download, harness.Repo("bin/containerd-shim-bellglass-v1"),
		harness.Repo("bin/bellglass-probe"), harness.Tool("bin/runsc"), harness.Tool("bin/gvisor-bin")).OK(t)
	n := c.Namespace(t)
	n.Apply("{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: bellglass}, handler: bellglass}")
	bellglass := func(t *testing.T, args ...string) {
		t.Helper()
		c.Run(harness.Repo("bin/static/bellglass"), append(args, "--restart-command="+cluster.RestartCommand)...).OK(t)
	}

	var older string
	for _, release := range releases {
		t.Run(release.name, func(t *testing.T) {
			n := n.For(t)
			c.Run("ln", "-sf", harness.Tool(release.daemon), link).OK(t)
			if err := c.RestartContainerd(); err != nil {
				t.Fatal(err)
			}
			if _, server, _ := strings.Cut(c.Ctr("version").OK(t), "Server:"); !strings.Contains(server, " "+release.name+".") {
				t.Fatalf("another containerd answers: %s", server)
			}
			if older != "" {
				n.Eventually(func() error { return n.Shell(older+"/a", "grep handed /v/file").Failure() })
				n.Delete(older)
				older = ""
				bellglass(t, "uninstall")
			}
			bellglass(t, "install", "--check", "--require-handler", "--from="+download)
			testContainer(t, c)
			name := "on-" + strings.ReplaceAll(release.name, ".", "-")
			testPod(t, c, n, name)
			older = name
		})
	}
}

func testContainer(t *testing.T, c *cluster.Cluster) {
	run := c.Ctr("run", "--rm", "--runtime", harness.Bellglass, cluster.BusyboxImage, "alone", "sh", "-c", "bellglass-probe >/dev/null && echo out; echo err >&2; exit 7")
	if run.Exits(t, 7) != "out" || run.Stderr != "err\n" {
		t.Errorf("want one line on each stream from %v", run)
	}
	c.Ctr("run", "--rm", "--net-host", "--runtime", harness.Bellglass, cluster.BusyboxImage, "refused", "true").Fails(t, "host-namespace:")
}

// testPod leaves the pod running.
func testPod(t *testing.T, c *cluster.Cluster, n *cluster.Namespace, name string) {
	n.Create(
		cluster.Manifest{Name: name, Annotations: "io.bellglass.profile: few", Spec: podSpec},
		cluster.Manifest{Name: name + "-greedy", Spec: "restartPolicy: Never\ncontainers: [{name: a, image: busybox:1, command: [guest, allocate, '200'], resources: {limits: {memory: 64Mi}}}]"},
		cluster.Manifest{Name: name + "-privileged", Spec: "containers: [{name: a, image: busybox:1, securityContext: {privileged: true}}]"},
	)
	n.AwaitEvent(name+"-privileged", "privileged: a privileged container was requested")
	n.Delete(name + "-privileged")
	if end := n.Await(name+"-greedy", cluster.Pod.Ended).Container("a").State.Terminated; end.Reason != "OOMKilled" || end.ExitCode != 137 {
		t.Errorf("the greedy pod ended as %+v", end)
	}
	n.Await(name, func(p cluster.Pod) bool {
		return p.Container("b").State.Terminated.ExitCode == 7 && p.Container("a").State.Running.StartedAt != ""
	})
	n.Kubectl("logs", name, "-c", "b").Prints(t, "logged")

	if err := c.RestartContainerd(); err != nil {
		t.Fatal(err)
	}
	// kubelet takes a moment to find the new containerd.
	n.Eventually(func() error { return n.Shell(name+"/a", "true").Failure() })
	n.Shell(name+"/a", "bellglass-probe >/dev/null; cat /v/file; ulimit -u").Prints(t, "handed\n50")
}
