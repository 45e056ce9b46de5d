package shim

import (
	"errors"
	"strings"
	"testing"
	"time"

	task "github.com/containerd/containerd/api/runtime/task/v3"
	"github.com/containerd/typeurl/v2"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/test/assert"
)

func (r *rig) setDeadline(id string, d wire.Deadline) {
	update, err := typeurl.MarshalAnyToProto(&d)
	assert.NoError(r.t, err)
	_, err = r.Update(r.ctx, &task.UpdateTaskRequest{ID: id, Resources: update})
	assert.NoError(r.t, err)
}

// A caller thaws after it has moved the deadline, and a later freeze would be for good.
func TestMovedDeadlineDoesNothingAfterTheAnswer(t *testing.T) {
	r := newRig(t)
	r.run("c")
	r.write("slow-pause", "")
	r.setDeadline("c", wire.Deadline{After: time.Nanosecond, Freeze: true})
	r.eventually(func() error {
		if !strings.Contains(r.read("calls"), "pause") {
			return errors.New("the freeze has not begun")
		}
		return nil
	})
	r.setDeadline("c", wire.Deadline{After: time.Hour})
	assert.Equal(t, "the status", r.status("c", ""), "PAUSED")
}

func TestFreezeWaitsForASave(t *testing.T) {
	r := newRig(t)
	r.run("c")
	c, err := r.container("c")
	assert.NoError(t, err)
	c.keeping.gate.Lock()
	r.setDeadline("c", wire.Deadline{After: time.Nanosecond, Freeze: true})
	time.Sleep(300 * time.Millisecond)
	assert.Equal(t, "the status during the save", r.status("c", ""), "RUNNING")
	c.keeping.gate.Unlock()
	r.eventually(func() error { return assert.Missing(r.status("c", ""), "PAUSED") })
}
