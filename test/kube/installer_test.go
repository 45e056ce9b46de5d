//go:build e2e

package kube

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/cluster"
	"github.com/bellglass/bellglass/test/harness"
)

const (
	// nodeState lists all that the installer may change on a node.
	nodeState = `
find /etc/containerd -type f -exec sha256sum {} + | sort
find /etc/bellglass /usr/local/bin /usr/local/lib/bellglass ! -type d -path '*bellglass*' -printf '%p %s %l\n' 2>/dev/null | sort`

	// failingRestart brings containerd back without the new handler.
	failingRestart = "/run/restart-without-the-handler"
)

// A node is a cluster of one test's own, for changes that others would feel.
type node struct {
	*cluster.Cluster
	t *testing.T
}

func newNode(t *testing.T, options cluster.Options) node {
	t.Helper()
	t.Parallel()
	c := cluster.New(t, options)
	if err := importInstaller(c); err != nil {
		t.Fatal(err)
	}
	return node{c, t}
}

func (c node) state() string { return c.Run("sh", "-c", nodeState).OK(c.t) }

func (c node) wantState(when, want string) {
	c.t.Helper()
	if got := c.state(); got != want {
		c.t.Fatalf("%s the node has:\n%s\nwant:\n%s", when, got, want)
	}
}

func (c node) wantLabel(want string) {
	c.t.Helper()
	if node, err := c.Node(); err != nil || node.Metadata.Labels[readyLabel] != want {
		c.t.Fatalf("want %s=%q among %v: %v", readyLabel, want, node.Metadata.Labels, err)
	}
}

// rollOut changes the release, and waits for the installer.
func (c node) rollOut(flags ...string) {
	c.t.Helper()
	installChart(c.Cluster, flags...).OK(c.t)
	c.awaitInstaller()
}

func (c node) awaitInstaller() {
	c.t.Helper()
	if status := c.Kubectl("-n", chartNamespace, "rollout", "status", "daemonset/bellglass-installer", "--timeout=110s"); status.Status != 0 {
		c.t.Fatalf("%v\n%v", status, c.installerLog())
	}
}

func (c node) installerLog() harness.Result {
	return c.Kubectl("-n", chartNamespace, "logs", "--tail=-1", "-l", "app.kubernetes.io/component=installer")
}

// failToRollOut changes the release, and waits for the installer to fail with phrase.
func (c node) failToRollOut(system *cluster.Namespace, phrase string, flags ...string) {
	c.t.Helper()
	installChart(c.Cluster, flags...).OK(c.t)
	system.AwaitText("pods", phrase)
	// kubelet would run it again and again, under the checks that follow.
	system.Kubectl("delete", "daemonset/bellglass-installer", "--cascade=foreground").OK(c.t)
}

// releaseWith is the installer's image with some of its files replaced.
func releaseWith(name string, files ...harness.File) harness.Image {
	image := harness.Image{Name: name}
	image.Config.Entrypoint = []string{"/bellglass/bellglass"}
	image.Config.Env = harness.Busybox().Config.Env
	helpers, _ := filepath.Glob(harness.Tool("bin/gvisor-bin/*"))
	for _, helper := range helpers {
		image.Files = append(image.Files, harness.File{Path: "/bellglass/gvisor-bin/" + filepath.Base(helper), From: helper})
	}
	for _, program := range []string{"bin/static/bellglass", "bin/containerd-shim-bellglass-v1", "bin/bellglass-probe", "bin/bellglass-init", ".tools/bin/runsc"} {
		image.Files = append(image.Files, harness.File{Path: "/bellglass/" + filepath.Base(program), From: harness.Repo(program)})
	}
	return image.With(name, files...)
}

// TestInstaller follows one node from its first install to removal. Each step
// needs the one before, and running pods must outlast them all.
func TestInstaller(t *testing.T) {
	// Its probe stands for any reason why a release's sandboxes do not hold.
	broken := releaseWith("bellglass.test/installer:broken", harness.File{Path: "/bellglass/bellglass-probe", From: harness.Tool("bin/witness")})
	next := releaseWith("bellglass.test/installer:2", harness.File{Path: "/bellglass/gvisor-bin/news", Content: "another release"})
	c := newNode(t, cluster.Options{Images: []harness.Image{broken, next}, Files: map[string]string{
		failingRestart: "#!/bin/sh\n" + cluster.RestartCommand + "\n! grep -rq bellglass.v1 /etc/containerd\n",
	}})
	system, n := c.NamedNamespace(t, chartNamespace), c.Namespace(t)
	bystander := n.Start(manifest{Name: "bystander", Spec: idle, Runc: true})
	untouched := c.state()

	t.Log("a failed restart is undone, and the node gets no pods")
	c.failToRollOut(system, "install failed on node", "--set=installer.extraArgs={--restart-command="+failingRestart+"}")
	c.wantState("after a failed install", untouched)
	c.wantLabel("")
	n.Create(manifest{Name: "first", Spec: idle})
	n.AwaitEvent("first", "didn't match Pod's node affinity/selector")

	t.Log("a pod that selects a pool is scheduled before that, and waits for the runtime")
	installChart(c.Cluster, `--set=runtimeClass.nodeSelector.kubernetes\.io/os=linux`, "--set=installer.nodeSelector.pool=none").OK(t)
	n.Create(manifest{Name: "early", Spec: once("bellglass-probe")})
	n.AwaitEvent("early", "FailedCreatePodSandBox")

	t.Log("an install labels the node")
	c.rollOut()
	wantEnd(t, awaitEnd(n, "early", "a"), "Completed", 0)
	n.Delete("early")
	c.wantLabel("true")
	first := n.Await("first", pod.Ready)
	n.Shell("first", "bellglass-probe").OK(t)
	installed, containerd := c.state(), c.ContainerdPID()

	t.Log("a second run changes nothing, and loses no count")
	const execs = `bellglass_endings_total{process="exec", reason="exited"}`
	counted := scrape(t, c.Cluster)[execs]
	system.Kubectl("rollout", "restart", "daemonset/bellglass-installer").OK(t)
	c.awaitInstaller()
	c.wantState("after a second run", installed)
	if now := scrape(t, c.Cluster); counted == 0 || now[execs] < counted || now["bellglass_sandboxes"] != 1 {
		t.Errorf("the metrics had %v execs, and are %v", counted, now)
	}

	t.Log("a failed upgrade leaves the old release at work")
	c.failToRollOut(system, "the probe ended with status 1", "--set=image="+broken.Name)
	c.wantState("after a broken release", installed)
	c.failToRollOut(system, "memroy", "--set=profiles.typo=version = 1\nlimits.memroy = '1GiB'")
	c.wantState("after a broken profile", installed)
	c.wantLabel("true")

	t.Log("an upgrade serves new pods, without a restart")
	c.rollOut("--set=image="+next.Name, "--set=config=version = 1\ndefault_profile = 'few'", "--set=profiles.few=version = 1\nlimits.processes = 50")
	second := n.Start(manifest{Name: "second", Spec: idle})
	n.Shell("second", "ulimit -u").Prints(t, "50")
	n.Shell("first", "ulimit -u").Prints(t, "1024")
	if old, current := c.shimOf(first), c.shimOf(second); old == current {
		t.Errorf("both pods run on %s", old)
	}
	if c.ContainerdPID() != containerd {
		t.Error("containerd was restarted, though its config had not changed")
	}
	wantUndisturbed(t, n, first)

	t.Log("an uninstall waits for the pods that need the runtime")
	n.Create(manifest{Name: "finished", Spec: once("true")})
	n.Await("finished", pod.Ended)
	installChart(c.Cluster, "--set=action=uninstall").OK(t)
	n.Eventually(func() error {
		if log := c.installerLog(); !strings.Contains(log.Stdout, "2 left") {
			return errors.New(log.String())
		}
		return nil
	})
	c.wantLabel("")
	wantUndisturbed(t, n, second)
	n.Delete("first")
	n.Delete("second")

	t.Log("with those gone, it leaves nothing")
	c.awaitInstaller()
	n.Delete("finished")
	c.Helm("uninstall", "bellglass", "--namespace", chartNamespace).OK(t)
	c.wantState("after an uninstall", untouched)
	wantUndisturbed(t, n, bystander)
}

// shimOf returns the program of a pod's shim.
func (c node) shimOf(p pod) string {
	c.t.Helper()
	for _, process := range processesOf(c.t, c.Cluster, p) {
		if strings.HasSuffix(process.Args[0], "containerd-shim-bellglass-v1") {
			return c.Run("readlink", fmt.Sprintf("/proc/%d/exe", process.PID)).OK(c.t)
		}
	}
	c.t.Fatalf("pod %s has no shim", p.Metadata.Name)
	return ""
}

// TestPlainManifests installs without Helm, and then does to that node what
// the shared one must be spared.
func TestPlainManifests(t *testing.T) {
	c := newNode(t, cluster.Options{})
	system := c.NamedNamespace(t, chartNamespace)
	apply := func(name string) {
		text, err := os.ReadFile(harness.Repo("deploy/manifests/" + name))
		if err != nil {
			t.Fatal(err)
		}
		system.Apply(strings.NewReplacer(
			"registry.example.com/bellglass:TAG", installerImage,
			"- --check\n", "- --check\n            - --restart-command="+cluster.RestartCommand+"\n",
		).Replace(string(text)))
	}
	probe := func() cluster.Termination {
		apply("probe.yaml")
		defer system.Delete("bellglass-probe")
		return awaitEnd(system, "bellglass-probe", "probe")
	}
	apply("bellglass.yaml")
	c.awaitInstaller()
	wantEnd(t, probe(), "Completed", 0)

	t.Run("pods outlive containerd", func(t *testing.T) { testContainerdRestart(t, c.Cluster) })

	t.Log("the probe notices a RuntimeClass that does not harden")
	c.Kubectl("delete", "runtimeclass/bellglass").OK(t)
	system.Apply("{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: bellglass}, handler: runc}")
	wantEnd(t, probe(), "Error", 1)
}

func testContainerdRestart(t *testing.T, c *cluster.Cluster) {
	n := c.Namespace(t)
	n.Start(manifest{Name: "single", Spec: idle}, manifest{Name: "pair", Spec: `
restartPolicy: Never
containers:
- {name: a, image: busybox:1, command: [sh, -c, "until [ -e /tmp/go ]; do sleep 0.2; done; echo afterwards; exit 7"]}
- {name: b, image: busybox:1}`})
	single, pair := n.Pod("single"), n.Pod("pair")
	n.Shell("single", "echo kept >/tmp/mark").OK(t)

	for range 2 {
		if err := c.RestartContainerd(); err != nil {
			t.Fatal(err)
		}
	}
	wantUndisturbed(t, n, single)
	wantUndisturbed(t, n, pair)
	n.Shell("single", "cat /tmp/mark").Prints(t, "kept")
	n.Shell("pair/a", "(sleep 1; touch /tmp/go) >/dev/null 2>&1 &").OK(t)
	n.AwaitText("pods/pair/log?container=a", "afterwards")
	wantEnd(t, awaitEnd(n, "pair", "a"), "Error", 7)

	n.Kubectl("debug", "single", "--image=busybox:1", "--profile=general", "--container=late", "--", "bellglass-probe").OK(t)
	wantEnd(t, awaitEnd(n, "single", "late"), "Completed", 0)

	ids := slices.Concat(containerIDs(t, c, single), containerIDs(t, c, pair))
	n.Delete("single")
	n.Delete("pair")
	awaitNoProcessNaming(t, c, ids)
}
