package cluster

import (
	"strings"
	"time"

	"github.com/bellglass/bellglass/test/harness"
)

// Kubectl runs kubectl as the cluster's administrator.
func (c *Cluster) Kubectl(args ...string) harness.Result { return c.Run("kubectl", args...) }

// Helm runs helm as the cluster's administrator.
func (c *Cluster) Helm(args ...string) harness.Result {
	helm := c.Command("helm", args...)
	helm.Timeout = 6 * time.Minute // past helm's own, whose message says more
	return helm.Run()
}

// Apply runs kubectl apply on YAML or JSON text.
func (c *Cluster) Apply(namespace, manifest string, flags ...string) harness.Result {
	apply := c.Command("kubectl", append([]string{"-n", namespace, "apply", "--validate=false", "-f", "-"}, flags...)...)
	// Without the marker, kubectl takes YAML that begins with a brace for JSON.
	apply.Stdin = strings.NewReader("---\n" + manifest)
	return apply.Run()
}
