//go:build e2e

package egress

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/egress/mocknet"
	"github.com/bellglass/bellglass/test/harness"
)

const blocksProfile = `allow = ["api.example.test", "*.example.test:80", "echo.example.test:7"]`

// testBlocks tries each way out from a sandbox, where no server may notice, and
// then from a runc container on the host's network, where it must work.
func testBlocks(t *testing.T, w world) {
	sandbox := w.start(t, harness.Bellglass, toolsImage, harness.Profile("blocks"))
	open := w.start(t, harness.Runc, toolsImage, "--net=host")
	const curl = "curl -fsS --max-time 30 "

	t.Run("what is allowed passes", func(t *testing.T) {
		sandbox.sh(curl+"http://api.example.test https://API.example.test. http://v6.example.test").Prints(t, "hello\nhello\nhello")
		assert.Equal(t, "the client's address", w.arrived(t, "GET api.example.test/").From, mocknet.Host)
		sandbox.sh(`bash -c 'exec 3<>/dev/tcp/echo.example.test/7; head -n1 <&3; echo ping >&3; head -n1 <&3'`).Prints(t, "greetings\nping")
		record := w.awaitRecord(t, "echo.example.test:7 allowed echo.example.test:7")
		assert.Equal(t, "what was recorded", fmt.Sprint(record.Detail, " ", record.Sent, record.Received), mocknet.Public+" 5 15")
	})

	// What the client says. A reset may reach it while it connects, sends or reads.
	const unknown, reset, forbidden, refused = "Could not resolve", `curl: \((7|35|52|55|56)\)`, "error: 403", "ConnectionRefusedError"
	for _, c := range []struct{ name, script, says, record string }{
		{"another name", curl + "http://other.test", unknown, "other.test:0 blocked not-allowed"},
		{"the bare domain", curl + "http://example.test", unknown, "example.test:0 blocked not-allowed"},
		{"another port", curl + "http://api.example.test:8080", reset, "api.example.test:8080 blocked port"},
		{"another name's port", curl + "https://echo.example.test", reset, "echo.example.test:443 blocked port"},
		{"the address", curl + "http://" + mocknet.Public, reset, mocknet.Public + ":80 blocked direct-address"},
		{"the address under the name", curl + "--resolve api.example.test:8080:" + mocknet.Public + " http://api.example.test:8080", reset, mocknet.Public + ":8080 blocked direct-address"},
		{"an IPv6 address", curl + "'http://[" + mocknet.PublicV6 + "]'", reset, ""},
		{"another server name", curl + "--connect-to ::api.example.test: https://other.example.test", reset, "api.example.test:443 blocked server-name"},
		{"no server name", curl + "-k --connect-to ::api.example.test: https://" + mocknet.Public, reset, "api.example.test:443 blocked server-name"},
		{"another Host", curl + "-H 'Host: other.test' http://api.example.test", forbidden, "api.example.test:80 blocked http-host"},
		{"private", curl + "http://private.example.test", forbidden, "private.example.test:80 blocked private-address"},
		{"link-local", curl + "http://link-local.example.test", forbidden, "link-local.example.test:80 blocked private-address"},
		{"loopback", curl + "http://loopback.example.test", forbidden, "loopback.example.test:80 blocked private-address"},
		{"IPv6 loopback", curl + "http://loopback6.example.test", forbidden, "loopback6.example.test:80 blocked private-address"},
		{"private, spelt as IPv6", curl + "http://mapped.example.test", forbidden, "mapped.example.test:80 blocked private-address"},
		{"the host's own", curl + "http://own.example.test", forbidden, "own.example.test:80 blocked private-address"},
		{"UDP to a name server", askOverUDP(mocknet.Public), refused, ""},
		{"UDP to an allowed name", askOverUDP("api.example.test"), refused, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			w.net.Seen()
			if r := sandbox.sh(c.script); r.Status <= 0 || !regexp.MustCompile(c.says).MatchString(r.Stderr) {
				t.Fatalf("want a failure that says %q from %v", c.says, r)
			}
			var lookups []string
			if c.record != "" {
				record := w.awaitRecord(t, c.record)
				if strings.HasSuffix(c.record, "private-address") {
					lookups = append(lookups, record.Host) // the gateway's own, to learn the address
				}
			}
			w.nothingArrived(t, lookups...)

			open.sh(c.script).OK(t)
			if len(w.arrivals()) == 0 {
				t.Error("the servers do not notice this even on an open network")
			}
		})
	}

	t.Run("ping", func(t *testing.T) {
		const ping = `python3 -c 'import socket as s
c = s.socket(s.AF_INET, s.SOCK_DGRAM, s.IPPROTO_ICMP); c.settimeout(1)
c.sendto(b"\x08" + bytes(7), ("%s", 0)); c.recv(64)'`
		for _, host := range []string{mocknet.Public, "api.example.test"} {
			sandbox.sh(fmt.Sprintf(ping, host)).Fails(t, "TimeoutError")
		}
		assert.Equal(t, "the pings that arrived", w.pings(t), "0")
		w.Run("sh", "-c", "echo 0 0 >/proc/sys/net/ipv4/ping_group_range").OK(t)
		open.sh(fmt.Sprintf(ping, mocknet.Public)).OK(t)
		assert.Equal(t, "the pings from an open network", w.pings(t), "1")
	})

	t.Run("a second request", func(t *testing.T) {
		sandbox.sh(`curl -so /dev/null -w '%{http_code} %{num_connects}\n' http://api.example.test --next \
			-so /dev/null -w '%{http_code} %{num_connects}\n' -H 'Host: other.test' http://api.example.test`).Prints(t, "200 1\n403 0")
		assert.Equal(t, "the connections and requests that arrived", len(w.arrivals("api.example.test")), 2)
	})
}

// pings counts the echo requests that the mock internet's kernel has taken.
func (w world) pings(t *testing.T) string {
	t.Helper()
	const count = `/^Icmp: [A-Z]/ { while ($++i != "InEchos"); } /^Icmp: [0-9]/ { print $i }`
	return w.Run("nsenter", "--net="+mocknet.Namespace, "awk", count, "/proc/net/snmp").OK(t)
}

func askOverUDP(server string) string {
	return `python3 -c 'import socket as s
c = s.socket(s.AF_INET, s.SOCK_DGRAM); c.settimeout(30); c.connect(("` + server + `", 53))
c.send(b"\0\1\0\0\0\1\0\0\0\0\0\0\4leak\4test\0\0\1\0\1"); c.recv(512)'`
}

func TestWhatAProfileAndATaskMayOpen(t *testing.T) {
	w := newWorld(t, settings(`[egress.groups]
		extras = ["*.extra.test:80"]`, map[string]string{
		"agent": `allow = ["a.example.test:80", "b.example.test:80"]
			may_request = ["@extras"]`,
		"intranet": `allow = ["*.example.test:80"]
			allow_private = ["10.9.0.0/24", "127.0.0.1"]`,
		"empty": `allow = []`,
		"gone":  `allow = ["a.example.test:80"]`,
	}), harness.Busybox())
	reaches := func(t *testing.T, want string, flags ...string) {
		t.Helper()
		w.Sh(`for host in a.example.test b.example.test c.extra.test d.extra.test private.example.test loopback.example.test own.example.test; do
			if wget -qO /dev/null http://$host 2>/dev/null; then printf '%s ' ${host%%.*}; fi; done`, flags...).Prints(t, want)
		var served []string
		for _, s := range w.net.Seen() {
			if host, ok := strings.CutPrefix(s.What, "GET "); ok {
				served = append(served, strings.Split(host, ".")[0])
			}
		}
		assert.Equal(t, "the hosts that served", strings.Join(served, " "), want)
	}
	ask := func(hosts string) string { return "--annotation=io.bellglass.egress=" + hosts }

	reaches(t, "a b", harness.Profile("agent"))
	reaches(t, "b", harness.Profile("agent"), ask("B.example.test:80"))
	reaches(t, "a c", harness.Profile("agent"), ask("a.example.test:80 c.extra.test:80"))
	reaches(t, "c d", harness.Profile("agent"), ask("@extras"))
	reaches(t, "", harness.Profile("agent"), ask("none"))
	reaches(t, "a b private loopback", harness.Profile("intranet"))
	reaches(t, "", harness.Profile("empty"))

	w.Sh("true", harness.Profile("agent"), ask("a.example.test")).Fails(t, "egress: ", "asks for a.example.test,", "may_request")
	w.Sh("true", ask("a.example.test:80")).Fails(t, "does not offer")
	w.Run("rm", "/etc/bellglass/profiles/gone.toml").OK(t)
	w.Sh("true", harness.Profile("gone")).Fails(t, "unknown profile")
	w.nothingArrived(t)
}
