package cluster

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bellglass/bellglass/test/harness"
)

// AwaitNoPodLeaks waits until no process, mount, cgroup, socket or bundle is
// left of the pods that were started since the baseline.
func (c *Cluster) AwaitNoPodLeaks() error {
	err := harness.Await(waitLimit, func() error {
		leaks, err := c.Leaks()
		// kubelet makes its cgroups for the classes of service when it likes.
		leaks = slices.DeleteFunc(leaks, func(item string) bool {
			return strings.HasSuffix(item, "/kubepods/burstable") || strings.HasSuffix(item, "/kubepods/besteffort")
		})
		if len(leaks) > 0 {
			return fmt.Errorf("left behind:\n  %s", strings.Join(leaks, "\n  "))
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("%w\n%s%s", err, c.Kubectl("get", "pods", "--all-namespaces").Stdout, c.Logs(20))
	}
	return nil
}
