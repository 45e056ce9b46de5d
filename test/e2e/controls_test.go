//go:build e2e

package e2e

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/bellglass/bellglass/internal/probe"
	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

// unconfined lifts nerdctl's own filter, which blocks some of what the probe tries.
const unconfined = "--security-opt=seccomp=unconfined"

// wantControls checks that the probe found every control held, or every one broken.
func wantControls(t *testing.T, result harness.Result, held bool) {
	t.Helper()
	var report probe.Report
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || len(report.Controls) == 0 {
		t.Fatalf("no report (%v) from %v", err, result)
	}
	for _, finding := range report.Controls {
		if finding.Held != held {
			t.Errorf("%q: %s is %s: %s", result.Args, finding.Control, finding.Verdict(), finding.Detail)
		}
	}
	if !t.Failed() && (result.Status == 0) != held {
		t.Errorf("the status contradicts the report: %v", result)
	}
}

func TestControlsHoldForTheFirstProcess(t *testing.T) {
	b := newBed(t, nil)
	args := []string{unconfined, busybox, "bellglass-probe", "--json"}
	wantControls(t, b.Runc().NerdctlRun(args...), false)
	wantControls(t, b.NerdctlRun(args...), true)
	wantControls(t, b.NerdctlRun(args[1:]...), true)
}

func TestControlsHoldForAnExec(t *testing.T) {
	b := newBed(t, nil)
	for _, side := range []harness.Bed{b.Runc(), b} {
		id := side.Idle(t, unconfined)
		for _, flags := range [][]string{{}, {"--user=0"}, {"--user=0:0", "--privileged"}} {
			args := append(append([]string{"exec"}, flags...), id, "bellglass-probe", "--json")
			wantControls(t, b.Nerdctl(args...), side.Runtime == b.Runtime)
		}
	}
}

func TestControlsHoldUnderCtrWithNoOptions(t *testing.T) {
	b := newBed(t, nil)
	wantControls(t, b.CtrRun(busybox, "plain", "bellglass-probe", "--json"), true)

	newAPI(t, b).running(t, "idle")
	wantControls(t, b.Ctr("task", "exec", "--exec-id=probe", "idle", "bellglass-probe", "--json"), true)
}

func TestControlsHoldWhenTheCallerAsksForMore(t *testing.T) {
	b := newBed(t, nil)
	args := []string{
		"--user=0:0", "--group-add=0", "--cap-add=NET_RAW", "--cap-add=SYS_ADMIN", unconfined,
		"--security-opt=no-new-privileges=false", "--read-only=false", "--network=bridge",
		busybox, "bellglass-probe", "--json",
	}
	wantControls(t, b.Runc().NerdctlRun(args...), false)
	wantControls(t, b.NerdctlRun(args...), true)
}

func TestControlsHoldUnderEveryBuiltInProfile(t *testing.T) {
	b := newBed(t, nil)
	for _, name := range []string{"default", "strict", "single-program"} {
		wantControls(t, b.NerdctlRun(harness.Profile(name), busybox, "bellglass-probe", "--json"), true)
	}
}

func TestUnshareFails(t *testing.T) {
	b := newBed(t, nil)
	b.Runc().NerdctlRun(unconfined, busybox, "unshare", "-U", "true").OK(t)
	b.NerdctlRun(unconfined, busybox, "unshare", "-U", "true").Fails(t, "unshare")
	b.Exec(b.Idle(t, unconfined), "unshare", "-U", "true").Fails(t, "unshare")
}

func TestOnlyLoopbackIsReachable(t *testing.T) {
	b := newBed(t, nil)
	var listener net.Listener
	assert.NoError(t, b.Do(func() (err error) {
		listener, err = net.Listen("tcp4", ":8080")
		return err
	}))
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "reached")
	})}
	go func() { _ = server.Serve(listener) }()
	defer func() { _ = server.Close() }()

	// The gateway of the bridge that nerdctl makes is this bed's own address.
	fetch := "wget -qO- http://" + b.Runc().Sh("ip route | awk '/^default/ { print $3 }'").OK(t) + ":8080/"
	b.Runc().Sh(fetch).Prints(t, "reached")
	b.Sh(fetch).Fails(t, "can't connect")
	b.Sh("wget -qO- http://127.0.0.1:8080/").Fails(t, "refused")
	b.NerdctlRun(busybox, "guest", "work").Prints(t, "worked")
}
