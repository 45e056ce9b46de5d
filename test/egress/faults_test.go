//go:build e2e

package egress

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/egress/mocknet"
	"github.com/bellglass/bellglass/test/harness"
)

func TestGatewayIsConfinedAndIsStartedAgain(t *testing.T) {
	w := newWorld(t, settings("", map[string]string{"plain": plainProfile}), harness.Busybox())
	t.Run("while the sandbox runs", func(t *testing.T) {
		b := w.start(t, harness.Bellglass, harness.BusyboxImage, harness.Profile("plain"))
		w.tagNamespaces(t, w.pidOf(t, shimName))
		gateway := "/proc/" + w.pidOf(t, gatewayName)
		w.Run("sh", "-ec", `cat `+gateway+`/task/*/status | grep -E '^(Uid|Gid|Groups|CapPrm|CapEff|CapAmb|NoNewPrivs|Seccomp):' | sort -u | xargs`).Prints(t,
			"CapAmb: 0000000000000000 CapEff: 0000000000000000 CapPrm: 0000000000000000 "+
				"Gid: 65534 65534 65534 65534 Groups: NoNewPrivs: 1 Seccomp: 2 Uid: 65534 65534 65534 65534")
		w.Run("sh", "-ec", "cd "+gateway+"/root; find . -type f | sort | xargs").Prints(t, "./etc/hosts ./etc/resolv.conf")
		w.Run("stat", "-c", "%u", gateway+"/mem").Prints(t, "0") // so its own uid cannot read it
		sentry := "/proc/" + w.Nerdctl("inspect", "--format", "{{.State.Pid}}", b.id).OK(t)
		w.Run("cmp", gateway+"/cgroup", sentry+"/cgroup").OK(t)

		standIn := b.sh(findStandIn).OK(t)
		byAddress := "wget -qO- --header 'Host: api.example.test' http://" + standIn
		b.sh(byAddress).Prints(t, "hello")
		b.sh(holdConnection).OK(t)

		w.Run("sh", "-c", "kill -KILL "+w.pidOf(t, gatewayName)).OK(t)
		w.awaitRecord(t, ":0 failed gateway")
		w.awaitRecord(t, "api.example.test:7 allowed api.example.test:7")
		harness.Eventually(t, func() error { return b.sh(byAddress).Failure() }) // the name has kept its address
		b.sh(fetch).Prints(t, "hello")
		b.sh("wget -qO- http://other.example.test").Fails(t, "bad address")
		w.Run("cmp", "/proc/"+w.pidOf(t, gatewayName)+"/cgroup", sentry+"/cgroup").OK(t)
	})
	w.awaitNoNamespaces(t)
}

func TestShimsDeathEndsTheGatewayEvenWithoutContainerd(t *testing.T) {
	w := newWorld(t, settings("", map[string]string{"plain": plainProfile}), harness.Busybox())
	b := w.start(t, harness.Bellglass, harness.BusyboxImage, harness.Profile("plain"))
	b.sh("while :; do " + fetch + "; sleep 0.05; done >/dev/null 2>&1 &").OK(t)
	w.awaitRecord(t, "api.example.test:80 allowed api.example.test:80")
	// The shim will never record this connection's end.
	b.sh(holdConnection).OK(t)
	harness.Eventually(t, func() error {
		if !slices.ContainsFunc(w.AuditRecords(t), func(r audit.Record) bool { return r.Port == 7 && isStillOpen(r) }) {
			return errors.New("the open connection is not on record")
		}
		return nil
	})
	shim, gateway := w.pidOf(t, shimName), w.pidOf(t, gatewayName)
	w.tagNamespaces(t, shim)

	const noLink = `! grep -qs eth0 /proc/[0-9]*/net/dev`
	w.Run("sh", "-c", noLink).Exits(t, 1)

	// With containerd down, nobody cleans up, and the sandbox runs on.
	w.Containerd.Kill()
	w.Run("sh", "-c", "kill -KILL "+shim).OK(t)
	harness.Eventually(t, func() error { return w.Run("test", "!", "-e", "/proc/"+gateway).Failure() })
	harness.Eventually(t, func() error { return w.Run("sh", "-c", noLink).Failure() })
	w.net.Seen()
	assert.NoError(t, w.StartContainerd())
	w.awaitNoNamespaces(t)
	w.nothingArrived(t)
}

func TestFailedSetUpLeavesNothing(t *testing.T) {
	// A runsc that fails when the network and the gateway stand already.
	const failing = "/etc/bellglass/runsc"
	files := settings("[runsc]\npath = \""+failing+"\"\n[egress]\nca_file = \"/etc/bellglass/mock.pem\"",
		map[string]string{"plain": plainProfile, "secrets": secretsProfile})
	files[failing] = "#!/bin/sh\ncase \"$*\" in *' create '*)\n[ -e /run/break ] && { set -- $PPID" + tagScript +
		"\nip netns list-id >/run/tagged; exit 1; }\nesac\nexec " + harness.Tool("bin/runsc") + " \"$@\"\n"
	files["/run/break"] = ""
	files["/etc/bellglass/mock.pem"] = "-----BEGIN CERTIFICATE-----\nbroken\n"
	w := newWorld(t, files, harness.Busybox())

	w.Sh("true", harness.Profile("plain")).Fails(t, "runsc create")
	w.Run("grep", "-cE", "^nsid 1[0-9]{3}", "/run/tagged").Prints(t, "2")
	w.awaitNoNamespaces(t)

	// And a gateway that fails when the sandbox stands already.
	w.Run("rm", "/run/break").OK(t)
	w.Sh(fetch, harness.Profile("secrets")).Fails(t, "start the gateway", "ca_file")
	w.nothingArrived(t)
}

func TestEgressWaitsWhileARequiredLogIsFull(t *testing.T) {
	const config = "/etc/bellglass/config.toml"
	files := settings("audit_dir = \"/run/small\"\n", map[string]string{"plain": plainProfile})
	w := newWorld(t, files, harness.Busybox())
	w.Run("sh", "-ec", "mkdir /run/small; mount -t tmpfs -o size=512k,mode=700 tmpfs /run/small").OK(t)
	assert.NoError(t, w.SetBaseline())
	// The log has set room aside for some more records. Each exec would need one.
	const script = fetch + "; read full; n=1; while [ $n -le 200 ] && " + fetch + " >/dev/null; do n=$((n+1)); done; echo stopped at $n; read freed; " +
		"until " + fetch + " >/dev/null; do sleep 0.1; done"
	fillAndFree := func(whileFull func(printed string)) {
		client := w.Command("nerdctl", "run", "--rm", "--interactive", "--runtime", harness.Bellglass, harness.Profile("plain"), harness.BusyboxImage, "sh", "-ec", script)
		input, err := client.StdinPipe()
		assert.NoError(t, err)
		assert.NoError(t, client.Start())
		harness.Eventually(t, func() error { return assert.Missing(client.Printed(), "hello") })
		w.Run("sh", "-c", "cat /dev/zero >/run/small/filler").Fails(t, "No space")
		_, err = input.Write([]byte("\n"))
		assert.NoError(t, err)
		harness.Eventually(t, func() error { return assert.Missing(client.Printed(), "stopped at") })
		whileFull(client.Printed())
		w.Run("rm", "/run/small/filler").OK(t)
		_, err = input.Write([]byte("\n"))
		assert.NoError(t, errors.Join(err, input.Close()))
		client.Wait().OK(t)
	}
	fillAndFree(func(printed string) {
		if strings.Contains(printed, "stopped at 201") {
			t.Error("every request passed")
		}
		harness.Eventually(t, func() error {
			return assert.Missing(w.Containerd.Log(), "the audit log cannot be written", "has no network until")
		})
	})
	requests := len(slices.DeleteFunc(w.net.Seen(), func(s mocknet.Sighting) bool { return !strings.HasPrefix(s.What, "GET ") }))
	log := w.Run("sh", "-c", "cat /run/small/*.jsonl").OK(t)
	if recorded := strings.Count(log, `"verdict":"allowed"`); recorded < requests {
		t.Errorf("%d requests passed, and %d are on record", requests, recorded)
	}
	assert.Contains(t, log, `"rule":"gateway"`, "no space left")

	assert.NoError(t, w.WriteFile(config, files[config]+"audit.required = false\n"))
	fillAndFree(func(printed string) { assert.Contains(t, printed, "stopped at 201") })
}
