package task

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/test/assert"
)

func spawn(ctx context.Context, box *Container, stdout, stderr io.Writer) (*Process, error) {
	return box.Exec(ctx, []string{"tool"}, []string{"B=call"}, "", Stdio{Stdout: stdout, Stderr: stderr})
}

// expectLeft checks what became of the exec, and that no claim remains.
func (f *fake) expectLeft(t *testing.T, box *Container, signals string, deleted bool) {
	t.Helper()
	f.locked(func() {
		assert.Equal(t, "signals", fmt.Sprint(f.signals), signals)
		assert.Equal(t, "deleted", f.deleted, deleted)
	})
	dir, err := box.client.claimsDir()
	assert.NoError(t, err)
	claims, err := os.ReadDir(dir)
	assert.NoError(t, err)
	assert.Equal(t, "claims", len(claims), 0)
}

func TestOnlyTheEventGivesTheReason(t *testing.T) {
	for reason, outcome := range map[wire.Reason]*wire.Outcome{wire.Exited: nil, wire.Timeout: {Reason: wire.Timeout}} {
		f, box := newFake(t)
		f.outcome = outcome
		f.publish(wire.Topic, &wire.Outcome{ContainerID: "box", ID: "another", Reason: wire.OutOfMemory})
		var stdout, stderr strings.Builder
		p, err := spawn(t.Context(), box, &stdout, &stderr)
		assert.NoError(t, err)
		f.exit(137, "out", "bellglass: timed out\n")
		end, err := p.Wait()
		assert.NoError(t, err)
		assert.Equal(t, "reason", end.Reason, reason)
		assert.Equal(t, "status", end.Status, 137)
		assert.Equal(t, "output", stdout.String()+"|"+stderr.String(), "out|bellglass: timed out\n")
		f.expectLeft(t, box, "[]", true)

		var asked specs.Process
		assert.NoError(t, json.Unmarshal(f.request.Spec.Value, &asked))
		assert.Equal(t, "process", fmt.Sprintf("%v %v %s", asked.Args, asked.Env, asked.Cwd), "[tool] [A=image B=call] /app")
	}
}

func TestErrorsComeFromTheEvent(t *testing.T) {
	for _, c := range []struct {
		outcome *wire.Outcome
		want    string
		refused bool
	}{
		{
			&wire.Outcome{Reason: wire.Refused, Profile: "p", Denials: []wire.Denial{{Rule: "a", Cause: "b\n", Hint: "c"}, {Rule: "d", Cause: "e"}}},
			`refused (profile "p"): a: b\n (hint: c); d: e`, true,
		},
		{&wire.Outcome{Reason: wire.Refused, Fault: &fault.Error{Kind: fault.Refused, Cause: "bad"}}, "bad", true},
		{&wire.Outcome{Reason: wire.NotStarted, Fault: fault.Of(fmt.Errorf("step: %w", fault.Failf("mend it", "broke")))}, "step: broke (hint: mend it)", false},
		{&wire.Outcome{Reason: wire.NotStarted, Fault: &fault.Error{Cause: "broke"}}, "broke (hint: run 'bellglass doctor')", false},
		{nil, "bellglass refused nothing (hint: run 'bellglass doctor')", false},
	} {
		f, box := newFake(t)
		f.outcome, f.execErr = c.outcome, errors.New("bellglass refused nothing")
		// An error with no event must not wait for one: this would end first.
		ctx, cancel := context.WithTimeout(t.Context(), eventTimeout-1e9)
		_, err := spawn(ctx, box, io.Discard, io.Discard)
		cancel()
		assert.Equal(t, "error", fmt.Sprint(err), c.want)
		assert.Equal(t, "refused", errors.Is(err, fault.ErrRefused), c.refused)
		f.expectLeft(t, box, "[]", false)
	}
}

func TestMissingProgramIsAnEnd(t *testing.T) {
	f, box := newFake(t)
	f.outcome, f.startErr = &wire.Outcome{Reason: wire.NotStarted, Status: wire.StatusNotFound, Detail: "no tool"}, errors.New("failed")
	p, err := spawn(t.Context(), box, io.Discard, io.Discard)
	assert.NoError(t, err)
	end, err := p.Wait()
	assert.NoError(t, err)
	assert.Equal(t, "end", fmt.Sprint(end.Status, " ", end.Reason, " ", end.Detail), "127 exited no tool")
	f.expectLeft(t, box, "[]", true)
}

func TestSignal(t *testing.T) {
	f, box := newFake(t)
	p, err := spawn(t.Context(), box, io.Discard, io.Discard)
	assert.NoError(t, err)
	assert.NoError(t, p.Signal(t.Context(), syscall.SIGTERM))
	end, err := p.Wait()
	assert.NoError(t, err)
	assert.Equal(t, "status", end.Status, 143)
	f.expectLeft(t, box, "[15]", true)
	assert.Equal(t, "a late signal's error", p.Signal(t.Context(), syscall.SIGTERM), os.ErrProcessDone)
}

func TestCancelKills(t *testing.T) {
	f, box := newFake(t)
	ctx, cancel := context.WithCancel(t.Context())
	p, err := spawn(ctx, box, io.Discard, io.Discard)
	cancel()
	assert.NoError(t, err)
	_, err = p.Wait()
	assert.Equal(t, "error", err, context.Canceled)
	f.expectLeft(t, box, "[9]", true)
}

func TestUndeliverableOutputKills(t *testing.T) {
	f, box := newFake(t)
	reader, writer := io.Pipe()
	assert.NoError(t, reader.Close())
	p, err := spawn(t.Context(), box, writer, io.Discard)
	assert.NoError(t, err)
	f.locked(func() { _, err = f.stdout.WriteString("lost") })
	assert.NoError(t, err)
	_, err = p.Wait()
	assert.Equal(t, "error", err, io.ErrClosedPipe)
	f.expectLeft(t, box, "[9]", true)
}

func TestFailedInputIsNotItsEnd(t *testing.T) {
	f, box := newFake(t)
	torn := errors.New("torn")
	input := io.MultiReader(strings.NewReader("half"), iotest.ErrReader(torn))
	p, err := box.Exec(t.Context(), []string{"tool"}, nil, "", Stdio{Stdin: input, Stdout: io.Discard, Stderr: io.Discard})
	assert.NoError(t, err)
	_, err = p.Wait()
	assert.Equal(t, "the error is the reader's", errors.Is(err, torn), true)
	f.locked(func() { assert.Equal(t, "the input was ended", f.inputEnded, false) })
	f.expectLeft(t, box, "[9]", true)
}

func TestDetachedProcessOutlivesItsContextAndTheSweep(t *testing.T) {
	f, box := newFake(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	p, err := spawn(ctx, box, io.Discard, io.Discard)
	assert.NoError(t, err)
	assert.NoError(t, p.Detach(ctx))
	cancel()
	_, err = p.Wait()
	assert.Equal(t, "error", err, ErrDetached)
	box.client.sweep(box.client.scope(t.Context()), "")
	f.locked(func() { assert.Equal(t, "the shim was told", f.detached, true) })
	f.expectLeft(t, box, "[]", false)
}

func TestSweepEndsOnlyWhatNobodyHolds(t *testing.T) {
	f, box := newFake(t)
	ctx := box.client.scope(t.Context())
	p, err := spawn(ctx, box, io.Discard, io.Discard)
	assert.NoError(t, err)
	box.client.sweep(ctx, "")
	f.locked(func() { assert.Equal(t, "signals to a held exec", len(f.signals), 0) })

	assert.NoError(t, syscall.Flock(int(p.claim.dir.Fd()), syscall.LOCK_UN)) // as when its caller is killed
	box.client.sweep(ctx, "")
	_, _ = p.Wait()
	f.expectLeft(t, box, "[9]", true)
}

func TestLoadFindsOnlyOurContainers(t *testing.T) {
	_, box := newFake(t)
	for _, id := range []string{"foreign", "absent"} {
		_, err := box.client.Load(t.Context(), id)
		assert.Contains(t, fmt.Sprint(err), "there is no sandbox")
		assert.Equal(t, "refused", errors.Is(err, fault.ErrRefused), true)
	}
}
