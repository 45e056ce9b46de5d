package verify

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/bellglass/bellglass/internal/daemon"
	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/probe"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/sandbox"
	"github.com/bellglass/bellglass/spec"
)

var localhostLine = regexp.MustCompile(`(?m)^\s*127\.0\.0\.1\s([^#\n]*\s)?localhost(\s|$)`)

// gatewayObstacle says why the gateway's packets would not come to our listener.
func gatewayObstacle(d *daemon.Daemon, config *profiles.Config) error {
	const cause = "the gateway cannot be tried, as "
	hosts, _ := os.ReadFile(d.DaemonPath("/etc/hosts"))
	switch {
	case config.Egress.Proxy.URL != "":
		return fault.Failf("set $"+daemon.ConfigEnv+" to a config without one", cause+"it would send to the config's proxy")
	case !d.SharesNetwork():
		return fault.Failf("run this in containerd's network namespace", cause+"containerd's loopback is not ours")
	case !localhostLine.Match(hosts):
		return fault.Failf("add '127.0.0.1 localhost' to it", cause+"/etc/hosts lacks localhost")
	}
	return nil
}

// checkGateway lets a sandbox reach a listener of ours, and tries the ways
// round that. A second sandbox has the same host, but not its private address.
func checkGateway(ctx context.Context, client *sandbox.Client) ([]probe.Finding, error) {
	findings, err := tryGateway(ctx, client, netip.MustParsePrefix("127.0.0.1/32"))
	if err != nil {
		return nil, err
	}
	second, err := tryGateway(ctx, client)
	if err != nil {
		return nil, err
	}
	private := probe.Finding{Control: "private-address", Held: true, Detail: "blocked an allowed name that resolves to loopback"}
	if reachedListener(second) {
		private.Held, private.Detail = false, "reached loopback through an allowed name"
	} else if !reachedListener(findings) || len(second) != len(findings) {
		private.Held, private.Detail = false, "could not be checked: the gateway does not work"
	}
	// The link matters here only if it kept the rest from being tried.
	return append(slices.DeleteFunc(findings, func(f probe.Finding) bool { return f.Control == probe.GatewayOnly && f.Held }), private), nil
}

func reachedListener(findings []probe.Finding) bool {
	return slices.ContainsFunc(findings, func(f probe.Finding) bool { return f.Control == probe.AllowedHost && f.Held })
}

func tryGateway(ctx context.Context, client *sandbox.Client, privateRanges ...netip.Prefix) ([]probe.Finding, error) {
	var heard sync.Map
	server := http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		heard.Store(r.URL.Path, true)
		w.WriteHeader(http.StatusNoContent)
	})}
	defer func() { _ = server.Close() }()
	var ports [2]string
	for i := range ports {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		go func() { _ = server.Serve(listener) }() // until Close
		ports[i] = strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	}
	// The built-in profile, since another might list more.
	profile, err := profiles.DefaultConfig().Profile(profiles.Default)
	if err != nil {
		return nil, err
	}
	profile.Egress.AllowPrivate = privateRanges
	options := sandbox.Options{Profile: "verify-gateway.toml", ProfileText: profile.TOML(), Allow: []string{"localhost:" + ports[0]}}
	args := []string{"--gateway", spec.GatewayAddress, "--open-port", ports[0], "--closed-port", ports[1]}
	report, err := runProbe(ctx, client, options, sandbox.Probe{Args: args})
	// A request that arrived got through, even if its answer did not get back.
	for i, finding := range report.Controls {
		if _, arrived := heard.Load("/" + finding.Control); arrived && finding.Held != (finding.Control == probe.AllowedHost) {
			report.Controls[i].Held, report.Controls[i].Detail = !finding.Held, "the listener got the request"
		}
	}
	return report.Controls, err
}
