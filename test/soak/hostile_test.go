//go:build e2e

package soak

import (
	"strings"
	"testing"

	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/pkg/cio"
	"github.com/containerd/containerd/v2/pkg/oci"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/wire"
)

// beside runs a test while a neighbour idles, which must still work afterwards.
func beside(t *testing.T, test func(r *rig, neighbour containerd.Task)) {
	t.Helper()
	r := newRig(t)
	container, neighbour := r.detach("exec sleep 86400")
	test(r, neighbour)
	r.wantAnswering(neighbour)
	r.check(r.remove(container))
}

func TestHogsRunOutOfTheirOwnMemory(t *testing.T) {
	for name, script := range map[string]string{
		"memory":                "exec guest allocate 4096",
		"a million empty files": "cd /tmp; i=0; while [ $((i += 1)) -le 1000000 ]; do : >$i; done",
	} {
		t.Run(name, func(t *testing.T) {
			beside(t, func(r *rig, _ containerd.Task) {
				container := r.container(r.newID(), script, oci.WithMemoryLimit(48<<20))
				ctx, cancel := r.context()
				defer cancel()
				got, err := r.run(ctx, container)
				r.check(err)
				reason := r.exitRecord(container.ID()).Reason
				if got.status != statusKilled || !strings.Contains(got.stderr, "bellglass: out of memory") || reason != wire.OutOfMemory {
					t.Errorf("got %v and the reason %q, want out of memory", got, reason)
				}
				r.check(r.remove(container))
			})
		})
	}
}

// phraseSeer discards output, and tells when a phrase has passed in one write.
type phraseSeer struct {
	phrase string
	seen   chan struct{}
}

func (s phraseSeer) Write(p []byte) (int, error) {
	if strings.Contains(string(p), s.phrase) {
		select {
		case s.seen <- struct{}{}:
		default:
		}
	}
	return len(p), nil
}

func TestEndlessWorkCanBeKilled(t *testing.T) {
	for name, work := range map[string]struct{ script, inFullSwing string }{
		"fork bomb":              {"bomb() { bomb | bomb & sleep 86400; }; (bomb) & exec sleep 86400", "can't fork"},
		"endless output":         {"exec yes endless", "endless"},
		"255 spinning processes": {"mkfifo /tmp/go; i=0; while [ $((i += 1)) -le 255 ]; do (read _ </tmp/go; while :; do :; done) & done; exec 3>/tmp/go; yes '' 2>&- >&3 & echo spinning; wait", "spinning"},
	} {
		t.Run(name, func(t *testing.T) {
			beside(t, func(r *rig, neighbour containerd.Task) {
				ctx, cancel := r.context()
				defer cancel()
				container := r.container(r.newID(), work.script, oci.WithMemoryLimit(512<<20), oci.WithPidsLimit(260))
				output := phraseSeer{work.inFullSwing, make(chan struct{}, 1)}
				task, err := container.NewTask(ctx, cio.NewCreator(cio.WithStreams(nil, output, output), cio.WithFIFODir(r.Dir)))
				r.check(err)
				r.check(task.Start(ctx))
				select {
				case <-output.seen:
				case <-ctx.Done():
					t.Fatalf("the work never printed %q", work.inFullSwing)
				}
				r.wantAnswering(neighbour)
				r.wantWorking()

				ctx, cancel = r.context()
				defer cancel()
				exited, err := task.Wait(ctx)
				r.check(err)
				r.check(task.Kill(ctx, unix.SIGKILL))
				status, _, err := (<-exited).Result()
				r.check(err)
				// The sandbox lasted until it was asked to end.
				if reason := r.exitRecord(container.ID()).Reason; status != statusKilled || reason != wire.Killed {
					t.Errorf("it ended with %d and the reason %q", status, reason)
				}
				r.check(r.remove(container))
			})
		})
	}
}
