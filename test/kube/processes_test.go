//go:build e2e

package kube

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/cluster"
	"github.com/bellglass/bellglass/test/harness"
)

// containerIDs lists containerd's containers for a pod, the pause included.
func containerIDs(t *testing.T, c *cluster.Cluster, p pod) []string {
	t.Helper()
	ids := strings.Fields(c.Ctr("containers", "list", "--quiet", `labels."io.kubernetes.pod.uid"==`+p.Metadata.UID).OK(t))
	if len(ids) == 0 {
		t.Fatalf("containerd has no container of pod %s", p.Metadata.Name)
	}
	return ids
}

// processesOf lists the node's processes that serve a pod.
func processesOf(t *testing.T, c *cluster.Cluster, p pod) []harness.Process {
	t.Helper()
	return processesNaming(t, c, containerIDs(t, c, p))
}

func processesNaming(t *testing.T, c *cluster.Cluster, ids []string) []harness.Process {
	t.Helper()
	all, err := c.Processes()
	if err != nil {
		t.Fatal(err)
	}
	return slices.DeleteFunc(all, func(p harness.Process) bool {
		return !slices.ContainsFunc(ids, func(id string) bool { return strings.Contains(strings.Join(p.Args, " "), id) })
	})
}

func awaitNoProcessNaming(t *testing.T, c *cluster.Cluster, ids []string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if left := processesNaming(t, c, ids); len(left) > 0 {
			return fmt.Errorf("left behind: %v", left)
		}
		return nil
	})
}
