package trace

import (
	"cmp"
	"encoding/json"
	"hash/maphash"
	"maps"
	"slices"
	"time"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/shim/internal/syscallname"
)

const (
	// A call may log a burst of this many bytes, and then so many a second.
	// Each has its own allowance, so that one flood hides no later call.
	burstBytes     = 1 << 20
	bytesPerSecond = 4 << 10
	recordBytes    = 400 // a record with no text of the workload's
	// maxFirsts bounds the files, and the names, that are let past the limit once each.
	maxFirsts = 2048

	// maxTallies bounds the counts that are kept apart by program or by a
	// number with no name. Past it they are summed by name.
	maxTallies = 256
	// Counts are written after a second, then ever less often while they come.
	firstFlush, lastFlush = time.Second, time.Minute

	unknownSyscall = "unknown"
)

// Call is a container's first process or an exec, with all that it starts.
type Call struct {
	origin audit.Origin
	// held is what a call did before the shim learned which call it is.
	claimed bool
	held    []audit.Record
	// stray is set until the shim names the call, and so for good if a birth was lost.
	stray bool

	allowance float64
	refilled  time.Time
	// files and names hold the hashes of the programs that were let past the limit.
	files, names firsts
	// dropped counts what the rate limit refused, and lost what never arrived whole.
	dropped, lost uint64

	tallies   map[tally]uint64
	denied    map[string]uint64
	deniedAt  map[string]time.Time
	flushedAt time.Time
	patience  time.Duration
	due       time.Time
}

type tally struct {
	event   audit.Event
	syscall string
	pid     int32
}

func newCall(origin audit.Origin, now time.Time) *Call {
	return &Call{origin: origin, allowance: burstBytes, refilled: now, denied: map[string]uint64{}, deniedAt: map[string]time.Time{}}
}

func (c *Call) refill(now time.Time) {
	c.allowance = min(c.allowance+now.Sub(c.refilled).Seconds()*bytesPerSecond, burstBytes)
	if c.refilled = now; c.allowance == burstBytes {
		c.files, c.names = nil, nil // the flood is over
	}
}

// admit spends the call's allowance on r, or counts r as dropped.
func (c *Call) admit(r audit.Record, now time.Time) bool {
	c.refill(now)
	// As written, since JSON spends six bytes on a control code.
	text, _ := json.Marshal(append([]string{r.Path, r.Host, r.Rule, r.Detail}, r.Args...))
	cost := recordBytes + len(text)
	if c.allowance >= float64(cost) {
		c.allowance -= float64(cost)
		return true
	}
	file, name := r.Identity()
	if newFile, newName := c.files.add(file), c.names.add(name); newFile || newName {
		return true
	}
	c.dropped++
	return false
}

// firsts is a bounded set of texts, by a hash that the workload cannot foresee.
type firsts map[uint64]bool

var firstsSeed = maphash.MakeSeed()

// add reports whether text is new, and had room.
func (f *firsts) add(text string) bool {
	hash := maphash.String(firstsSeed, text)
	if (*f)[hash] || len(*f) == maxFirsts {
		return false
	}
	if *f == nil {
		*f = firsts{}
	}
	(*f)[hash] = true
	return true
}

func (c *Call) count(event audit.Event, number uint64, pid int32) {
	if c.tallies == nil {
		c.tallies = map[tally]uint64{}
	}
	key := tally{event, syscallname.Of(number), pid}
	if c.tallies[key] == 0 && len(c.tallies) >= maxTallies {
		if key.pid = 0; !syscallname.Known(number) {
			key.syscall = unknownSyscall
		}
	}
	c.tallies[key]++
	if event != audit.Denied {
		return
	}
	if !syscallname.Known(number) {
		key.syscall = unknownSyscall
	}
	c.denied[key.syscall]++
	c.deniedAt[key.syscall] = time.Now()
}

// schedule sets when the counts that have just begun to gather are written.
func (c *Call) schedule(now time.Time) {
	if c.patience = min(2*c.patience, lastFlush); c.patience == 0 || now.Sub(c.flushedAt) > c.patience/2 {
		c.patience = firstFlush
	}
	// Counts are never dropped, so a call in debt waits longer instead.
	if c.refill(now); c.allowance < 0 {
		c.patience = lastFlush
	}
	c.due = now.Add(c.patience)
}

// takeRecords empties what the call holds and has counted.
func (c *Call) takeRecords(now time.Time) []audit.Record {
	records := c.held
	for _, key := range slices.SortedFunc(maps.Keys(c.tallies), func(a, b tally) int {
		return cmp.Or(cmp.Compare(a.pid, b.pid), cmp.Compare(a.syscall, b.syscall))
	}) {
		records = append(records, audit.Record{Event: key.event, Syscall: key.syscall, PID: int(key.pid), Count: c.tallies[key]})
	}
	c.allowance = max(c.allowance-float64(len(c.tallies)*recordBytes), -burstBytes)
	if c.dropped > 0 {
		records = append(records, audit.Record{Event: audit.Dropped, Count: c.dropped, Detail: "they came faster than the rate limit"})
	}
	if c.lost > 0 {
		records = append(records, audit.Record{Event: audit.Dropped, Count: c.lost, Detail: "gVisor could not deliver them"})
	}
	c.held, c.tallies, c.dropped, c.lost, c.flushedAt = nil, nil, 0, 0, now
	return records
}
