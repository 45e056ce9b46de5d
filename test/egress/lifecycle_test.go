//go:build e2e

package egress

import (
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

func TestEgressLastsThroughASandboxsLife(t *testing.T) {
	w := newWorld(t, settings("", map[string]string{"plain": plainProfile}), harness.Busybox())
	// The gateway must also fit under small limits.
	b := w.start(t, harness.Bellglass, harness.BusyboxImage, harness.Profile("plain"), "--memory=64m", "--pids-limit=16")
	b.sh(fetch).Prints(t, "hello")
	for _, step := range [][]string{{"pause"}, {"unpause"}, {"restart", "--time=0"}} {
		w.Nerdctl(append(step, b.id)...).OK(t)
	}
	b.sh(fetch).Prints(t, "hello")

	w.Containerd.Kill()
	assert.NoError(t, w.StartContainerd())
	b.sh(fetch).Prints(t, "hello")

	// A stopped container holds no network while it waits for its removal.
	w.tagNamespaces(t, w.pidOf(t, shimName))
	w.Nerdctl("kill", b.id).OK(t)
	w.awaitNoNamespaces(t)
}

func TestRecordsAreCompleteWhenTheRunEnds(t *testing.T) {
	w := newWorld(t, settings("", map[string]string{"plain": plainProfile}), harness.Busybox())
	w.Sh(holdConnection, harness.Profile("plain")).OK(t)
	records := w.records(t) // at once, as a tool that has waited for the run would
	if len(records) != 1 || records[0].Received != int64(len("greetings\n")) {
		t.Errorf("the records are %+v", records)
	}
}

func TestSandboxesKeepToTheirOwnLists(t *testing.T) {
	w := newWorld(t, settings("", map[string]string{"plain": plainProfile, "other": `allow = ["other.example.test:80"]`}), harness.Busybox())
	first := w.start(t, harness.Bellglass, harness.BusyboxImage, harness.Profile("plain"))
	standIn := first.sh(findStandIn).OK(t)
	w.net.Seen()
	w.Sh(fetch, harness.Profile("other")).Fails(t, "bad address")
	w.Sh("wget -qO- --header 'Host: api.example.test' http://"+standIn, harness.Profile("other")).Fails(t, "wget:")
	w.awaitRecord(t, standIn+":80 blocked direct-address")
	w.nothingArrived(t)
	first.sh("wget -qO- --header 'Host: api.example.test' http://"+standIn).Prints(t, "hello")
}
