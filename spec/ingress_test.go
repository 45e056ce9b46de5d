package spec_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/test/assert"
)

func offering(t *testing.T, from engine, annotation string) *container {
	c := newContainer(t, from, profiles.Default)
	c.Profile.Ingress.Ports = []profiles.PortRange{{First: 80, Last: 80}, {First: 65000, Last: 65535}}
	if annotation != "" {
		c.annotate(wire.AnnotationPorts, annotation)
	}
	return c
}

func TestPodPicksAmongPorts(t *testing.T) {
	for annotation, want := range map[string]string{"": "[]", "None": "[]", "80": "[80]", " 65534-65535,80/tcp\r\n80,": "[80 65534 65535]"} {
		ingress := offering(t, pause, annotation).mustHarden(t).Ingress
		expect(t, annotation, fmt.Sprint(ingress.Ports), want)
		expect(t, "probed", ingress.Probed, want != "[]")
	}
	for annotation, want := range map[string]string{"": "[80]", "none": "[]", "65000": "[65000]"} {
		c := offering(t, pause, annotation)
		c.Profile.Ingress.DefaultPorts = c.Profile.Ingress.Ports[:1]
		expect(t, "with a default, "+annotation, fmt.Sprint(c.mustHarden(t).Ingress.Ports), want)
	}
}

func TestPortsBeyondTheProfileAreRefusedByName(t *testing.T) {
	for annotation, why := range map[string]string{
		"22": "asks for port 22, which the profile does not offer", "79-82": "asks for ports 79, 81-82,", "1-65535": "more than 64 ports",
		"80/udp": "not a TCP port", "http": `"http" is not a port`, "0": `"0" is not`, "81-80": "rising", "none, 80": `"none" is not`,
	} {
		_, refusal := offering(t, pause, annotation).harden(t)
		assert.Contains(t, fmt.Sprint(refusal), why)
	}
	_, refusal := offering(t, nerdctl, "80").harden(t)
	assert.Contains(t, fmt.Sprint(refusal), "only for pods", "use -p")
}

func TestNerdctlPublishesOnTheHost(t *testing.T) {
	c := offering(t, nerdctl, "")
	expect(t, "ports without -p", c.mustHarden(t).Serves(), false)
	c.annotate("nerdctl/ports", `[{"HostPort":8080,"ContainerPort":80,"Protocol":"tcp"},{"HostIP":"::1","HostPort":1,"ContainerPort":65000}]`)
	r := c.mustHarden(t)
	expect(t, "the ports", fmt.Sprint(r.Ports), "[0.0.0.0:8080:80 [::1]:1:65000]")
	expect(t, "nerdctl's networks", r.Spec.Annotations["nerdctl/networks"], `["none"]`)
	expect(t, "localhost is IPv4 alone", strings.Contains(fileAt(t, r, "/etc/hosts"), "::1\tlocalhost"), false)

	c.annotate("nerdctl/networks", `["none"]`)
	_, refusal := c.harden(t)
	assert.Contains(t, fmt.Sprint(refusal), "together with the network none")
}
