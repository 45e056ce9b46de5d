//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/containerd/containerd/api/events"
	"github.com/containerd/containerd/v2/pkg/cio"
	"github.com/containerd/containerd/v2/pkg/namespaces"
	"github.com/containerd/containerd/v2/pkg/oci"
	"github.com/containerd/typeurl/v2"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

// record subscribes to task events. The function that it returns lists them up
// to the next delete.
func (a api) record(t *testing.T) func() []string {
	t.Helper()
	envelopes, failures := a.Subscribe(a.ctx)
	// A subscription starts some time after the call: cause events until one shows.
	harness.Eventually(t, func() error {
		assert.NoError(t, a.NamespaceService().SetLabel(a.ctx, namespaces.Default, "ping", "1"))
		select {
		case <-envelopes:
			return nil
		case <-time.After(100 * time.Millisecond):
			return errors.New("no event arrives")
		}
	})
	return func() (seen []string) {
		t.Helper()
		for {
			select {
			case <-time.After(time.Minute):
				t.Fatalf("no delete event after %q", seen)
			case err := <-failures:
				t.Fatalf("after %q: %v", seen, err)
			case envelope := <-envelopes:
				name, ofTask := strings.CutPrefix(envelope.Topic, "/tasks/")
				if !ofTask {
					continue
				}
				event, err := typeurl.UnmarshalAny(envelope.Event)
				assert.NoError(t, err)
				switch event := event.(type) {
				case *events.TaskExit:
					name = fmt.Sprintf("exit %s %d", event.ID, event.ExitStatus)
				case *wire.Outcome:
					name = string(event.Reason)
				case *events.TaskDelete:
					return append(seen, fmt.Sprint("delete ", event.ExitStatus))
				}
				seen = append(seen, name)
			}
		}
	}
}

func wantEvents(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("the events are\n%q, want\n%q", got, want)
	}
}

func TestEventsOfAWholeLife(t *testing.T) {
	a := newAPI(t, newBed(t, nil))
	recorded := a.record(t)
	task := a.running(t, "life")
	a.finish(t, a.exec(t, task, "quick", "exit 3", cio.NullIO))
	assert.NoError(t, task.Pause(a.ctx))
	assert.NoError(t, task.Resume(a.ctx))
	assert.NoError(t, task.Kill(a.ctx, syscall.SIGKILL))
	a.collect(t, task)
	wantEvents(t, recorded(), "create", "start", "exec-added", "exec-started", "exit quick 3",
		"paused", "resumed", "killed", "exit life 137", "delete 137")
}

// A program can end before the call that started it returns.
func TestExitNeverOvertakesStart(t *testing.T) {
	a := newAPI(t, newBed(t, nil))
	recorded := a.record(t)
	for i := range 10 {
		id := fmt.Sprint("quick", i)
		a.finish(t, a.create(t, a.container(t, id, "exit 7"), cio.NullIO))
		wantEvents(t, recorded(), "create", "start", "exit "+id+" 7", "delete 7")
	}
}

// CRI reports OOMKilled only if it hears of that before the exit.
func TestOOMComesBeforeTheExit(t *testing.T) {
	a := newAPI(t, newBed(t, nil))
	recorded := a.record(t)
	for i := range 3 {
		id := fmt.Sprint("hog", i)
		a.finish(t, a.create(t, a.container(t, id, "exec guest allocate 400", oci.WithMemoryLimit(96<<20), oci.WithMemorySwap(96<<20)), cio.NullIO))
		wantEvents(t, slices.Compact(recorded()), "create", "start", "oom", "out-of-memory", "exit "+id+" 137", "delete 137")
	}
}
