//go:build e2e

package kube

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/bellglass/bellglass/test/cluster"
	"github.com/bellglass/bellglass/test/harness"
)

const (
	// installerImage is the name under which mk/kube.mk builds the image.
	installerImage = "bellglass.test/installer:1"
	chartNamespace = "bellglass-system"
	readyLabel     = "bellglass.io/ready"
	enforced       = "bellglass.io/enforce: 'true'"

	// idle is the spec of a pod that does nothing.
	idle = "containers: [{name: a, image: busybox:1}]"
)

// hostFolders are for hostPath volumes. testdata/values.yaml allows some.
const hostFolders = `
mkdir -p /var/lib/host && cd /var/lib/host
mkdir -p common private/sub work/sub work/frozen workshop
for folder in common private private/sub; do echo "in $folder" >$folder/file; done
ln -s ../private work/link
chown -R 1000:1000 .
`

type (
	manifest = cluster.Manifest
	pod      = cluster.Pod
)

var (
	sharedCluster *cluster.Cluster
	starting      sync.Once
	started       bool
)

func startShared() (err error) {
	witness := harness.Busybox().With("docker.io/library/witness:1", harness.File{Path: "/usr/bin/witness", From: harness.Tool("bin/witness")})
	if sharedCluster, err = cluster.Start(cluster.Options{Images: []harness.Image{witness, harness.Layered()}}); err != nil {
		return err
	}
	c := sharedCluster
	if err := errors.Join(c.Run("sh", "-ec", hostFolders).Failure(), importInstaller(c)); err != nil {
		return err
	}
	values := harness.Repo("test/kube/testdata/values.yaml")
	if err := installChart(c, "--create-namespace", "--values", values, "--wait", "--timeout=3m").Failure(); err != nil {
		return fmt.Errorf("%w\n%v", err, c.Kubectl("-n", chartNamespace, "describe", "pods"))
	}
	return c.SetBaseline()
}

func TestMain(m *testing.M) {
	status := m.Run()
	if sharedCluster != nil {
		var leaks error
		if status == 0 {
			leaks = sharedCluster.AwaitNoPodLeaks()
		}
		if err := errors.Join(leaks, sharedCluster.Stop()); err != nil {
			fmt.Println("--- FAIL: the shared cluster:", err)
			status = 1
		}
	}
	os.Exit(status)
}

// shared makes the test parallel, and gives it a namespace on the cluster on
// which the chart is installed.
func shared(t *testing.T, labels ...string) (*cluster.Cluster, *cluster.Namespace) {
	t.Helper()
	t.Parallel()
	starting.Do(func() {
		if err := startShared(); err != nil {
			t.Fatal(err)
		}
		started = true
	})
	if !started {
		t.Fatal("the shared cluster did not start")
	}
	return sharedCluster, sharedCluster.Namespace(t, labels...)
}

func importInstaller(c *cluster.Cluster) error {
	return c.Ctr("images", "import", harness.Tool("installer-image.tar")).Failure()
}

// installChart installs or upgrades the chart. Later flags override earlier ones.
func installChart(c *cluster.Cluster, flags ...string) harness.Result {
	return c.Helm(append([]string{
		"upgrade", "--install", "bellglass", harness.Repo("deploy/chart"), "--namespace", chartNamespace,
		"--set=image=" + installerImage, "--set=installer.extraArgs={--restart-command=" + cluster.RestartCommand + "}",
	}, flags...)...)
}

// once is the spec of a pod that runs one script to its end.
func once(script string) string {
	return fmt.Sprintf("restartPolicy: Never\ncontainers: [{name: a, image: busybox:1, command: [sh, -ec, %q]}]", script)
}

func profile(name string) string { return "io.bellglass.profile: '" + name + "'" }

func awaitEnd(n *cluster.Namespace, name, container string) cluster.Termination {
	end := func(p pod) cluster.Termination { return p.Container(container).State.Terminated }
	return end(n.Await(name, func(p pod) bool { return end(p).Reason != "" }))
}

func wantEnd(t *testing.T, got cluster.Termination, reason string, status int) {
	t.Helper()
	if got.Reason != reason || got.ExitCode != status {
		t.Errorf("the container ended as %+v, want %s with status %d", got, reason, status)
	}
}

// wantUndisturbed fails if a container of the pod has been replaced or has stopped.
func wantUndisturbed(t *testing.T, n *cluster.Namespace, before pod) {
	t.Helper()
	now := n.Await(before.Metadata.Name, pod.Ready)
	for _, was := range before.Status.ContainerStatuses {
		if is := now.Container(was.Name); is != was {
			t.Errorf("container %s was %+v, and is %+v", was.Name, was, is)
		}
		// After a restart of containerd, kubelet takes a moment to reconnect.
		var answer harness.Result
		n.Eventually(func() error {
			if answer = n.Shell(before.Metadata.Name+"/"+was.Name, "echo alive"); strings.Contains(answer.Stderr, "code = Unavailable") {
				return answer.Failure()
			}
			return nil
		})
		answer.Prints(t, "alive")
	}
}
