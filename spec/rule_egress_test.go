package spec_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/seccomp"
	"github.com/bellglass/bellglass/spec"
	"github.com/bellglass/bellglass/test/assert"
)

func offer(c *container) {
	c.Profile.Egress = profiles.Egress{
		Allow:      []profiles.Destination{{Host: "api.example", Port: 443}, {Host: "git.example", Port: 22}},
		MayRequest: []profiles.Destination{{Host: "*.files.example", Port: 443}},
		Hosts:      map[string]profiles.HostRules{"api.example": {Secrets: []profiles.Secret{{File: "/srv/keys/api", Header: "Key", Env: "KEY"}}}},
	}
}

func asking(hosts string) func(*container) {
	return func(c *container) {
		offer(c)
		c.annotate(wire.AnnotationEgress, hosts)
	}
}

var egressExamples = []example{
	{leftAlone, "opened", nerdctl, unchanged},
	{leftAlone, "opened", nerdctl, asking("None")},
	{leftAlone, "opened", nerdctl, asking("")},
	{rewritten, "opened api.example, git.example:22 through", ctr, offer},
	{rewritten, "opened git.example:22, *.a.files.example through", ctr, asking("GIT.example:22,\n *.a.files.example,")},
	{refused, "asks for git.example, files.example, *.api.example,", ctr, asking("git.example files.example *.api.example")},
	{refused, "is an address", ctr, asking("10.0.0.1")},
	{refused, "unknown group", ctr, asking("@all")},
	{refused, "more than 1024", ctr, asking(strings.Repeat("api.example,", 1025))},
	{refused, "other hosts than its pod", member, asking("api.example")},
	{refused, "no network of its own", pause, func(c *container) { offer(c); c.joinNamespace(specs.NetworkNamespace, "") }},
	{refused, "denies IP sockets", ctr, func(c *container) {
		offer(c)
		c.Profile.Syscalls = c.Profile.Syscalls.Amend(nil, []string{seccomp.GroupPrefix + string(seccomp.IPSockets)})
	}},
	{refused, "would show the secret", nerdctl, func(c *container) {
		offer(c)
		c.host.file("/srv/keys/api", "key")
		c.allow("/srv", false)
		c.bind(c.host.dir("/srv", 1000), "ro")
	}},
	{refused, "would show the secret", ctr, func(c *container) { // once it is written
		offer(c)
		c.allow("/srv", false)
		c.bind(c.host.dir("/srv", 1000), "ro")
	}},
	{refused, "would show the secret", member, func(c *container) {
		offer(c)
		c.allow(c.host.dir("/srv", 0), false)
		c.Profile.Egress.Hosts["api.example"].Secrets[0].File = c.host.file("/srv/sub/api", "key")
		c.bind(subPathOf(c, "host", "/srv"), "ro")
	}},
}

func TestEgressPreparesFilesAndEnvironment(t *testing.T) {
	const bundle, own = "/etc/pki/tls/certs/ca-bundle.crt", "/opt/company.pem"
	c := newContainer(t, nerdctl, profiles.Default)
	offer(c)
	c.host.image[bundle], c.host.image[own] = "the image's", "the company's"
	c.host.image["/proc/company.pem"] = "hidden by a mount"
	c.setenv("PIP_CERT="+own, "DENO_CERT=/proc/company.pem", "KEY=real")
	r := c.mustHarden(t)
	changes := fmt.Sprint(r.Changes)
	if !strings.Contains(changes, "$PIP_CERT") || strings.Contains(changes, "company") {
		t.Errorf("want the variable's name and not its value in %s", changes)
	}
	expect(t, "resolv.conf", fileAt(t, r, "/etc/resolv.conf"), "nameserver "+spec.GatewayAddress+"\n")
	var trusted []string
	for _, i := range r.Egress.TrustFiles {
		trusted = append(trusted, string(r.Files[i].Content))
	}
	expect(t, "the files to extend", trusted, []string{"the image's", "the company's"})
	exec, err := r.HardenExec(c.Spec.Process)
	assert.NoError(t, err)
	for _, env := range [][]string{r.Spec.Process.Env, exec.Process.Env} {
		for entry, want := range map[string]bool{"SSL_CERT_FILE=" + bundle: true, "PIP_CERT=" + own: true, "KEY=bellglass-placeholder": true, "KEY=real": false} {
			expect(t, entry, slices.Contains(env, entry), want)
		}
	}

	c.annotate(wire.AnnotationEgress, "git.example:22")
	r = c.mustHarden(t)
	expect(t, "the secrets of a host that was not asked for", len(r.Egress.Policy.Hosts)+len(r.Egress.TrustFiles), 0)
}

func TestPodsContainerHasOnlyWhatItsPodGot(t *testing.T) {
	c := newContainer(t, member, profiles.Default)
	offer(c)
	expect(t, "no network", c.mustHarden(t).Egress == nil, true)
	c.Sandbox.Egress.Allow = c.Profile.Egress.Allow[1:]
	expect(t, "the hosts", fmt.Sprint(c.mustHarden(t).Egress.Policy.Allow), "[git.example:22]")
}
