//go:build e2e

package cluster

import (
	"testing"

	"github.com/bellglass/bellglass/test/harness"
)

func TestPodOutlivesContainerd(t *testing.T) {
	c, err := Start(Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.Stop(); err != nil {
			t.Error(err)
		}
	})
	n := c.Namespace(t)
	n.Kubectl("run", "a", "--image", harness.BusyboxImage, "--", "sleep", "999").OK(t)
	n.Wait("pod/a", "condition=Ready")
	n.Exec("a", "touch", "/mark").OK(t)

	old := c.ContainerdPID()
	if err := c.RestartContainerd(); err != nil || c.ContainerdPID() == old {
		t.Fatalf("containerd %s was not restarted: %v", old, err)
	}
	n.Await("/mark", "exec", "a", "--", "ls", "/mark")
}
