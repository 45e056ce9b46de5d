//go:build e2e

package kube

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/cluster"
	"github.com/bellglass/bellglass/test/harness"
)

func TestHelmTest(t *testing.T) {
	c, _ := shared(t)
	assert.Contains(t, c.Helm("test", "bellglass", "--namespace", chartNamespace, "--logs").OK(t), "Succeeded", "gvisor-kernel", "no-network")
	c.Kubectl("-n", chartNamespace, "delete", "pod/bellglass-probe").OK(t)
}

func TestManifestsMatchTheChart(t *testing.T) {
	c, _ := shared(t)
	rendered := filepath.Join(c.Dir, "manifests")
	c.Run(harness.Repo("deploy/render"), rendered).OK(t)
	if diff := c.Run("diff", "-ru", harness.Repo("deploy/manifests"), rendered); diff.Status != 0 {
		t.Errorf("run `make manifests`: %v", diff)
	}
}

func render(c *cluster.Cluster, flags ...string) harness.Result {
	return c.Helm(append([]string{"template", "bellglass", harness.Repo("deploy/chart"), "-n", chartNamespace, "--set=image=" + installerImage}, flags...)...)
}

func TestChartRefusesBadValues(t *testing.T) {
	c, _ := shared(t)
	for setting, phrase := range map[string]string{
		"image=":                   "set image to",
		"action=remove":            "action",
		"polcy.enabled=false":      "polcy",
		"config=version = ":        "the value config is not valid TOML",
		"profiles.build=[limits":   "the value profiles.build is not valid TOML",
		"profiles.Big One=version": "Big One",
		"networkPolicy.namespaces={" + chartNamespace + "}":        "the release's own namespace",
		"networkPolicy.egress.namespaces={" + chartNamespace + "}": "the release's own namespace",
		"networkPolicy.egress.ports={70000}":                       "ports",
		"networkPolicy.egress.ports=null":                          "ports",
	} {
		render(c, "--set", setting).Fails(t, phrase)
	}
}

func TestChartOffersAPodMonitor(t *testing.T) {
	c, _ := shared(t)
	assert.Contains(t, render(c, "--set=metrics.podMonitor.enabled=true,metrics.podMonitor.labels.release=mine").OK(t),
		"kind: PodMonitor", "    release: mine\n", "- port: metrics\n", "- name: metrics\n")
}

func TestChartReadsSettingsAsWindowsSavesThem(t *testing.T) {
	c, _ := shared(t)
	policy := func(config string) string {
		if err := c.WriteFile("/run/chart-config.toml", config); err != nil {
			t.Fatal(err)
		}
		return render(c, "--set-file=config=/run/chart-config.toml", "--show-only=templates/policy.yaml").OK(t)
	}
	const config = "version = 1\ndefault_profile = 'strict'\n\n[[mounts.allow]]\npath = '/srv/work'\nwritable = true\n"
	clean := policy(config)
	assert.Contains(t, clean, "strict:/srv/work/")
	if policy("\ufeff"+strings.NewReplacer("\n", "\r\n", "path", "PATH", "strict", "Strict").Replace(config)) != clean {
		t.Error("the policy differs")
	}
}

// No network plugin here enforces it, so this stops at the API server.
func TestNetworkPolicySelectsEveryPod(t *testing.T) {
	c, n := shared(t)
	n.Apply(render(c, "--set=networkPolicy.namespaces={"+n.Name+"}", "--show-only=templates/networkpolicy.yaml").OK(t))
	n.Kubectl("get", "networkpolicy/bellglass-default-deny", "-o", "jsonpath={.spec}").Prints(t, `{"podSelector":{},"policyTypes":["Ingress","Egress"]}`)
}

func TestEgressPolicyOpensDNSAndPublicAddresses(t *testing.T) {
	c, n := shared(t)
	if plain := render(c).OK(t); strings.Contains(plain, "kind: NetworkPolicy") {
		t.Error("the chart has a NetworkPolicy that nobody asked for")
	}
	n.Apply(render(c, "--show-only=templates/networkpolicy-egress.yaml", "--set=networkPolicy.egress.namespaces={"+n.Name+"}",
		"--set=networkPolicy.egress.ports={443,22}", "--set=networkPolicy.egress.extraRules[0].ports[0].port=3128").OK(t))
	const rules = `jsonpath={range .spec.egress[*]}{.ports[*].protocol} {.ports[*].port} {.to[*].podSelector.matchLabels.k8s-app}{.to[*].ipBlock.cidr};{end}`
	n.Kubectl("get", "networkpolicy/bellglass-egress", "-o", rules).Prints(t, "UDP TCP 53 53 kube-dns;TCP TCP 443 22 0.0.0.0/0 2000::/3;TCP 3128 ;")
}

func TestInstallerMayChangeOnlyItsOwnLabel(t *testing.T) {
	c, _ := shared(t)
	const unlabel = `{"metadata": {"labels": {"` + readyLabel + `": null}}}`
	for _, attempt := range []struct{ from, patch, refusal string }{
		{cluster.NodeName, unlabel, "<nil>"},
		{"another-node", unlabel, "only the node that it runs on"},
		{cluster.NodeName, `{"metadata": {"labels": {"team": "a"}}}`, "only the label"},
		{cluster.NodeName, `{"spec": {"unschedulable": true}}`, "only the label"},
	} {
		_, err := c.RequestWith(http.Header{
			"Content-Type":     {"application/merge-patch+json"},
			"Impersonate-User": {"system:serviceaccount:" + chartNamespace + ":bellglass-installer"},
			"Impersonate-Extra-Authentication.kubernetes.io%2fnode-name": {attempt.from},
		}, http.MethodPatch, "/api/v1/nodes/"+cluster.NodeName+"?dryRun=All", attempt.patch)
		assert.Contains(t, fmt.Sprint(err), attempt.refusal)
	}
}
