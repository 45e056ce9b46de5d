package audit

import (
	"fmt"
	"os"
	"testing"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/test/assert"
)

// flood writes until the log has been trimmed several times, and returns the
// names that are left in whole records and in remnants.
func flood(t *testing.T, nth func(i int) Record) (whole, listed map[string]int) {
	t.Helper()
	limits := Limits{File: 512 << 10, Total: small.Total}
	log := open(t, t.TempDir(), limits)
	assert.NoError(t, log.Write(Record{Event: Create}))
	const size = 8000
	for i := range size {
		assert.NoError(t, log.Write(nth(i)))
	}
	records, _ := readAll(t, log.Path())
	whole, listed = map[string]int{}, map[string]int{}
	var events uint64
	for i, r := range records[1:] {
		_, name := r.Identity()
		whole[name]++
		for _, name := range r.Names {
			listed[name]++
		}
		if r.Event != Remnant {
			events += r.events()
		}
		assert.Equal(t, "seq rises", r.Seq > records[i].Seq, true)
	}
	assert.Equal(t, "the events that are kept or counted", events, size)
	if info, _ := os.Stat(log.Path()); info.Size() > limits.File/2+maxField {
		t.Errorf("the file has %d bytes", info.Size())
	}
	return whole, listed
}

func TestFloodOfNamesBuriesNoHost(t *testing.T) {
	whole, listed := flood(t, func(i int) Record {
		switch i {
		case 5000:
			return Record{Event: Egress, Host: "visited.flood.test", Verdict: wire.Allowed}
		case 5001:
			return Record{Event: Egress, Host: "tried.other.test", Verdict: wire.Blocked}
		}
		return Record{Event: Egress, Host: fmt.Sprint(i, ".flood.test"), Verdict: wire.Blocked}
	})
	assert.Equal(t, "the hosts in the flood", whole["visited.flood.test"]+whole["tried.other.test"], 2)
	for i := range 2500 { // as many as a log of this size has room for
		name := fmt.Sprint(i, ".flood.test")
		assert.Equal(t, name, whole[name]+listed[name], 1)
	}
}

func TestFloodBuriesNoProgram(t *testing.T) {
	whole, listed := flood(t, func(i int) Record {
		if i%50 == 0 {
			return Record{Event: Program, Path: "/bin/busybox", Args: []string{fmt.Sprint("applet", i)}}
		}
		return Record{Event: Program, Path: "/bin/true", Args: []string{"true", fmt.Sprint(i)}}
	})
	for i := 0; i < 8000; i += 50 {
		name := fmt.Sprint("/bin/busybox as applet", i)
		assert.Equal(t, name, whole[name]+listed[name], 1)
	}
}
