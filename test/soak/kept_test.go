//go:build e2e

package soak

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/sandbox"
	"github.com/bellglass/bellglass/test/harness"
)

const (
	keptSandboxes = 2
	callsAtOnce   = 4
	// shared is the workspace, in which a call leaves a file once it runs.
	shared = "/var/lib/soak"
	// brood would outlive a kill of the first process, or of its group.
	brood = "sleep 777 | cat & (setsid sleep 777 &); "
)

// A fate is what befalls one call in a kept sandbox.
type fate struct {
	name   string
	weight int
	// script follows the brood. strike, if set, comes once that runs.
	script string
	strike func(k *keptRig, call *harness.Command) error
	// timeout is the longest that is drawn. Without one, the call has an hour.
	timeout time.Duration
	reason  sandbox.Reason
	status  int
}

func sending(signal syscall.Signal) func(*keptRig, *harness.Command) error {
	return func(_ *keptRig, call *harness.Command) error { return call.Process.Signal(signal) }
}

var fates = []fate{
	{name: "exit", weight: 10, script: "exit 3", reason: sandbox.Exited, status: 3},
	{name: "false 137", weight: 3, script: "exit 137", reason: sandbox.Exited, status: statusKilled},
	{name: "timeout", weight: 6, script: "wait", timeout: 300 * time.Millisecond, reason: sandbox.Timeout, status: 124},
	{name: "cancel", weight: 6, script: "wait", strike: sending(syscall.SIGTERM), reason: sandbox.Cancelled, status: 143},
	{name: "killed client", weight: 6, script: "wait", strike: sending(syscall.SIGKILL), reason: sandbox.Cancelled},
	{name: "hog", weight: 3, script: "guest allocate 999 | cat", reason: sandbox.OutOfMemory, status: statusKilled},
	{name: "restart", weight: 1, script: "sleep 0.5; exit 4", strike: (*keptRig).restartContainerd, reason: sandbox.Exited, status: 4},
}

type keptRig struct {
	*rig
	// starting is shared until a call runs. One that found no containerd would rightly fail.
	starting sync.RWMutex
}

func (k *keptRig) restartContainerd(*harness.Command) error {
	k.starting.Lock()
	defer k.starting.Unlock()
	k.Containerd.Kill()
	return k.StartContainerd()
}

// drawFates begins with one of each.
func drawFates(random *rand.Rand, count int) []fate {
	var urn []fate
	for _, f := range fates {
		for range f.weight {
			urn = append(urn, f)
		}
	}
	drawn := append([]fate{}, fates...)
	for len(drawn) < count {
		drawn = append(drawn, urn[random.IntN(len(urn))])
	}
	for i, f := range drawn {
		if drawn[i].timeout = time.Hour; f.timeout > 0 {
			drawn[i].timeout = time.Millisecond + time.Duration(random.Int64N(int64(f.timeout)))
		}
	}
	return drawn
}

func (k *keptRig) suffer(box, trace string, f fate) error {
	call := k.call(box, fmt.Sprintf("%s: >%s; %s", brood, trace, f.script), "--trace="+trace, "--timeout="+f.timeout.String())
	ended := make(chan harness.Result, 1)
	k.starting.RLock()
	err := call.Start()
	if err == nil {
		go func() { ended <- call.Wait() }()
		for deadline := time.Now().Add(patience); len(ended) == 0 && time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
			if _, err := os.Stat(k.Path(shared + "/" + box + "/" + trace)); err == nil {
				break
			}
		}
	}
	k.starting.RUnlock()
	if err == nil && f.strike != nil {
		err = f.strike(k, call)
	}
	if err != nil {
		return err
	}
	ran := <-ended
	if f.status == 0 { // nobody is left to tell, but the log
		return nil
	}
	got, err := resultOf(ran)
	if err == nil && (got.Reason != f.reason || got.ExitCode != f.status || !got.SandboxRunning || (got.MemoryKills > 0) != (f.reason == sandbox.OutOfMemory)) {
		err = fmt.Errorf("it ended as %+v", got)
	}
	return err
}

func TestKeptSandboxesEndEachCallRightly(t *testing.T) {
	k := &keptRig{rig: newRig(t)}
	var boxes []string
	for range keptSandboxes {
		id := k.newID()
		k.Host(t, "mkdir -p $0; chown 1000:1000 $0", shared+"/"+id)
		k.Run("bellglass", "start", "--name="+id, "--memory=128m", "--workspace="+shared+"/"+id, harness.BusyboxImage).OK(t)
		boxes = append(boxes, id)
	}
	want := map[string]fate{}
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(callsAtOnce)
	for _, f := range drawFates(k.random, *calls) {
		if failed.Err() != nil {
			break
		}
		box, trace := boxes[k.random.IntN(len(boxes))], k.newID()
		want[trace] = f
		group.Go(func() error {
			if err := k.suffer(box, trace, f); err != nil {
				return fmt.Errorf("%s (%s): %w", trace, f.name, err)
			}
			return nil
		})
	}
	k.check(group.Wait())

	for _, box := range boxes {
		k.check(harness.Await(patience, func() error {
			if left := k.Run("bellglass", "exec", box, "ps", "-o", "args").OK(t); left != "COMMAND\n/.bellglass/bellglass-init\nps -o args" {
				return fmt.Errorf("%s still runs:\n%s", box, left)
			}
			return nil
		}))
		k.Run("bellglass", "rm", box).OK(t)
	}
	for _, record := range k.AuditRecords(t) {
		if f, known := want[record.Trace]; known && record.Event == audit.Exit {
			if delete(want, record.Trace); string(record.Reason) != string(f.reason) {
				t.Errorf("the log says that %s (%s) ended as %s", record.Trace, f.name, record.Reason)
			}
		}
	}
	if len(want) > 0 {
		t.Errorf("the log has no end for %d calls", len(want))
	}
}
