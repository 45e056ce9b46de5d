//go:build e2e

package fleet

import (
	"os"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/cluster"
	"github.com/bellglass/bellglass/test/harness"
)

// fromManual is the file of that name in the manual, with busybox for Python.
func fromManual(t *testing.T, name string) string {
	t.Helper()
	page, err := os.ReadFile(harness.Repo("docs/fleet.md"))
	assert.NoError(t, err)
	_, text, found := strings.Cut(string(page), "```yaml\n# "+name+"\n")
	assert.Equal(t, "the manual has "+name, found, true)
	text, _, _ = strings.Cut(text, "```")
	return strings.NewReplacer("python:3", "busybox:1", "python -m http.server", "httpd -f -p").Replace(text)
}

// newFleet sets a cluster up as the manual says, but runs the controller on the node.
func newFleet(t *testing.T) (*cluster.Cluster, *cluster.Namespace) {
	c := cluster.New(t, cluster.Options{Files: map[string]string{"/run/values.yaml": fromManual(t, "values.yaml")}})
	n := c.NamedNamespace(t, "agents", "bellglass.io/enforce: 'true'")
	c.Ctr("images", "import", harness.Tool("installer-image.tar")).OK(t)
	c.Kubectl("create", "-f", harness.Tool("agent-sandbox/crds")).OK(t)
	c.Helm("install", "bellglass", harness.Repo("deploy/chart"), "--namespace=bellglass-system", "--create-namespace", "--values=/run/values.yaml",
		"--set=image=bellglass.test/installer:1", "--set=installer.extraArgs={--restart-command="+cluster.RestartCommand+"}", "--wait").OK(t)

	kubeconfig := "--kubeconfig=" + c.Host(t, `echo "$KUBECONFIG"`)
	for program, flags := range map[string][]string{
		"agent-sandbox-controller": {"--extensions", "--leader-elect=false", "--metrics-bind-address=0", "--health-probe-bind-address=0"},
		"kube-controller-manager":  {"--controllers=endpointslice", "--leader-elect=false", "--secure-port=0"},
		// The zeros leave the machine's own settings alone.
		"kube-proxy": {
			"--hostname-override=" + cluster.NodeName, "--masquerade-all", "--oom-score-adj=0",
			"--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0",
		},
	} {
		service, err := c.Service(program, append(flags, kubeconfig)...)
		assert.NoError(t, err)
		t.Cleanup(func() {
			if log := service.Log(); t.Failed() {
				t.Logf("%s: %s", program, log[max(0, len(log)-2000):])
			}
			service.Kill()
		})
	}
	return c, n
}
