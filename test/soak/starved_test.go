//go:build e2e

package soak

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/pkg/cio"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/test/harness"
)

// shrink puts a small filesystem under a folder. leave fills all of it but so many pages.
func (r *rig) shrink(folder string) (leave func(pages int)) {
	r.t.Helper()
	r.Host(r.t, fmt.Sprintf("mkdir -p %[1]s; mount -t tmpfs -o size=1m,mode=700 small %[1]s", folder))
	r.check(r.SetBaseline())
	return func(pages int) {
		r.Host(r.t, fmt.Sprintf("cd %s; cat /dev/zero >>filler || truncate -s -%dK filler", folder, 4*pages))
	}
}

// Each page more lets the create get one step further, until it succeeds.
func TestFullStateFolder(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	leave := r.shrink("/run/containerd/io.containerd.runtime.v2.task")
	for pages := range 64 {
		leave(pages)
		j := r.newJob()
		container := r.container(j.id, j.script)
		ctx, cancel := r.context()
		got, err := r.run(ctx, container)
		cancel()
		r.check(r.remove(container))
		leave(64)
		r.check(r.noLeaksAfter(err))
		if err == nil {
			r.check(j.judge(got, nil))
			if pages == 0 {
				t.Error("a full disk made no difference")
			}
			return
		}
		if !strings.Contains(err.Error(), "no space left on device") {
			t.Errorf("with %d pages free, the error does not name the cause: %v", pages, err)
		}
	}
	t.Error("no run succeeded")
}

func TestFullAuditFolder(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	leave := r.shrink(harness.AuditDir)
	running, task := r.detach("exec sleep 86400")
	leave(0)
	wantRefusal := func(err error) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), "the audit log cannot be written") || !strings.Contains(err.Error(), "no space left on device") {
			t.Errorf("got %v, want a refusal that names the full disk", err)
		}
	}
	ctx, cancel := r.context()
	defer cancel()
	refused := r.container(r.newID(), "true")
	_, err := r.run(ctx, refused)
	wantRefusal(err)
	// The log has a little room in hand, which a few long commands use up.
	for range 16 {
		id := r.newID()
		if _, err = r.exec(ctx, task, id, strings.Repeat(" ", 8<<10)); err != nil {
			break
		}
		if !slices.ContainsFunc(r.AuditRecords(t), func(record audit.Record) bool { return record.Event == audit.Exec && record.Exec == id }) {
			t.Errorf("%s ran with no record", id)
		}
	}
	wantRefusal(err)

	leave(64)
	r.wantAnswering(task)
	r.wantWorking()
	r.check(r.remove(refused))
	r.check(r.remove(running))
}

func TestStalledReader(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ctx, cancel := r.context()
	defer cancel()
	unread, stalled := io.Pipe()
	container := r.container(r.newID(), "exec yes")
	task, err := container.NewTask(ctx, cio.NewCreator(cio.WithStreams(nil, stalled, stalled), cio.WithFIFODir(r.Dir)))
	r.check(err)
	r.check(task.Start(ctx))
	_, err = unread.Read(make([]byte, 1))
	r.check(err)

	r.wantAnswering(task)
	// Through a second handle, since the first would wait for its own stalled copy.
	other, err := container.Task(ctx, nil)
	r.check(err)
	ended, err := other.Delete(ctx, containerd.WithProcessKill)
	r.check(err)
	if ended.ExitCode() != statusKilled {
		t.Errorf("the status is %d, want %d", ended.ExitCode(), statusKilled)
	}
	r.check(r.remove(container))
	r.check(r.AwaitNoLeaks())
	r.check(unread.Close())
}
