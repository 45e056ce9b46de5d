package sandbox

import (
	"encoding/json"
	"io"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/bellglass/bellglass/test/assert"
)

func TestResultRoundTrips(t *testing.T) {
	long := strings.Repeat("😀é\x00<\u009b\"a", 20_000)
	full := Result{
		ID: "box", ExitCode: 3, Output: long, Stdout: "a" + long, Stderr: "ab" + long, Truncated: true, Duration: 1500 * time.Millisecond, Reason: Killed,
		Error: "why", Denied: map[string]uint64{"ptrace": 2}, Blocked: []string{"a.test:443"}, MemoryKills: 2, SandboxRunning: true,
	}
	for field, value := range reflect.ValueOf(full).Fields() {
		assert.Equal(t, field.Name+" is left out of this test", value.IsZero(), false)
	}
	for _, want := range []Result{full, {}} {
		text, err := json.Marshal(want)
		assert.NoError(t, err)
		var got Result
		assert.NoError(t, json.Unmarshal(text, &got))
		assert.Equal(t, "the same", reflect.DeepEqual(got, want), true)
	}
}

func TestCaptureTakesASmallMultipleOfItsLimit(t *testing.T) {
	const limit = 4 << 20
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	output, zeros := newCapture(Command{MaxOutput: limit}), make([]byte, 32<<10)
	for range 5 * limit / len(zeros) {
		_, _ = output.stdio().Stdout.Write(zeros)
	}
	var result Result
	output.fill(&result)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > 5*limit {
		t.Errorf("%d bytes were allocated", used)
	}
	longest := 0
	assert.NoError(t, result.WriteJSON(writerFunc(func(p []byte) (int, error) {
		longest = max(longest, len(p))
		return io.Discard.Write(p)
	})))
	assert.Equal(t, "it is written in pieces", longest < limit/16, true)
}
