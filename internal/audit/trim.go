package audit

import (
	"bufio"
	"errors"
	"io"
	"math"
	"os"

	"github.com/bellglass/bellglass/internal/wire"
)

// class sorts records by who can cause them. Each class has its own share of a
// file, so no amount of one displaces another.
type class int

const (
	activity    class = iota // the workload
	execClass                // the engine's client
	createClass              // the engine
	classes
)

func (r Record) class() class {
	switch r.Event {
	case Create, Refusal, Exec, Timeout, OOM, Exit:
		if r.Exec != "" {
			return execClass
		}
		return createClass
	}
	return activity
}

func (c class) share(fileLimit int64) int64 {
	// The sixteenth left over has room for the records that trims add.
	sixteenths := [classes]int64{activity: 8, execClass: 5, createClass: 2}
	return fileLimit / 16 * sixteenths[c]
}

// landmarks picks the egress records that outlast every trim: the first for each
// host, port and verdict. Otherwise a workload could bury where it has been.
type landmarks struct {
	seen map[destination]bool
	// used counts bytes by verdict, so that made-up names displace no real host.
	used  map[wire.Verdict]int64
	limit int64
}

type destination struct {
	host    string
	port    uint16
	verdict wire.Verdict
}

func newLandmarks(fileLimit int64) landmarks {
	return landmarks{map[destination]bool{}, map[wire.Verdict]int64{}, activity.share(fileLimit) / 8}
}

func (l landmarks) takes(r Record, size int) bool {
	to := destination{r.Host, r.Port, r.Verdict}
	if r.Event != Egress || l.seen[to] || l.used[r.Verdict]+int64(size) > l.limit {
		return false
	}
	l.seen[to] = true
	l.used[r.Verdict] += int64(size)
	return true
}

const trimSuffix = ".trim"

// trim rewrites the file without the older half of one class. The first
// record stays: it says what the sandbox is.
func (l *Log) trim(full class, from Origin) (err error) {
	next, err := createLocked(l.path + trimSuffix)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, next.Close(), os.Remove(next.Name()))
		}
	}()
	out := bufio.NewWriter(next)
	var used [classes]int64
	keep := func(c class, line []byte) {
		used[c] += int64(len(line))
		_, _ = out.Write(line) // Flush reports it
	}
	excess := l.used[full] - full.share(l.limits.File)/2
	var removed uint64
	firsts := newLandmarks(l.limits.File)
	_, err = scan(io.NewSectionReader(l.file, 0, math.MaxInt64), func(r Record, line []byte) bool {
		switch c := r.class(); {
		case r.Trimmed: // summed into the new one
			removed += r.Count
		case c == full && excess > 0 && r.Seq > 1 && !firsts.takes(r, len(line)):
			excess -= int64(len(line))
			removed += r.events()
		default:
			keep(c, line)
		}
		return true
	})
	if err != nil {
		return err
	}
	note := dropped(from, removed, "the log reached its size cap")
	note.Trimmed = true
	line, err := l.encode(note)
	if err != nil {
		return err
	}
	keep(activity, line)
	if err := out.Flush(); err != nil {
		return err
	}
	if err := os.Rename(next.Name(), l.path); err != nil {
		return err
	}
	_ = l.file.Close()
	l.file, l.used, l.torn = next, used, false
	l.seq++
	return nil
}
