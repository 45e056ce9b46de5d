package audit

import (
	"bufio"
	"errors"
	"io"
	"math"
	"os"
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
	case Hosts:
		return execClass
	}
	return activity
}

func (c class) share(fileLimit int64) int64 {
	// The sixteenth left over has room for the records that trims add.
	sixteenths := [classes]int64{activity: 8, execClass: 5, createClass: 2}
	return fileLimit / 16 * sixteenths[c]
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
	out := bufio.NewWriterSize(next, 64<<10)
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
		case r.Event == Remnant:
			firsts.noteRemnant(r)
			keep(c, line)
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
	seq := l.seq
	for _, r := range append(firsts.remnants(note.Origin), note) {
		seq++
		line, err := encode(r, seq)
		if err != nil {
			return err
		}
		keep(activity, line)
	}
	if err := out.Flush(); err != nil {
		return err
	}
	if err := os.Rename(next.Name(), l.path); err != nil {
		return err
	}
	_ = l.file.Close()
	l.file, l.used, l.seq, l.torn, l.allocated = next, used, seq, false, 0
	return nil
}
