package diagnose

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"slices"
	"time"

	"github.com/bellglass/bellglass/internal/audit"
)

// Visitor is told what a query finds.
type Visitor struct {
	Record func(audit.Record) error
	// Damaged, if not nil, hears of lines that are no records.
	Damaged func(path string, lines int)
}

// Each visits the records that there are now, one sandbox after another.
func (q Query) Each(v Visitor) error {
	readers, err := q.find(false)
	mayMatch := q.traceSieve()
	for _, r := range readers {
		if !mayMatch(r.file) {
			continue
		}
		if err := r.read(v, false); err != nil {
			return err
		}
	}
	return err
}

// Latest is Each for the last sandbox that has a match.
func (q Query) Latest(v Visitor) (found bool, err error) {
	readers, err := q.find(q.Trace == "")
	mayMatch := q.traceSieve()
	for _, r := range slices.Backward(readers) {
		if !mayMatch(r.file) {
			continue
		}
		if err := r.read(v, false); err != nil || r.matched {
			return r.matched, err
		}
	}
	return false, err
}

// traceSieve rules out, without parsing them, the logs that lack the query's trace.
func (q Query) traceSieve() (mayMatch func(audit.File) bool) {
	sieve := audit.NewSieve(q.Trace)
	return func(file audit.File) bool {
		if q.Trace == "" {
			return true
		}
		holds, err := sieve.Whole(file)
		return holds || err != nil // the reading tells of it
	}
}

// reader goes through one log, and remembers how far it has got.
type reader struct {
	query Query
	file  audit.File
	// containers, if not nil, are those of a pod that were asked for.
	containers []string

	// opened and offset save a second reading. A trim replaces the file, and then
	// only seq tells what is new.
	opened os.FileInfo
	offset int64
	seq    uint64
	// running holds the calls with the query's trace that have yet to end.
	running        map[callID]bool
	matched, ended bool
}

// callID tells apart the calls in one sandbox.
type callID struct{ container, exec string }

func callOf(r audit.Record) callID { return callID{r.Container, r.Exec} }

// read visits what is new. If more may come, it leaves an unfinished line.
func (r *reader) read(v Visitor, moreMayCome bool) error {
	log, err := os.Open(r.file.Path)
	if err != nil {
		r.ended = true
		return unreadable(err)
	}
	defer func() { _ = log.Close() }()
	info, err := log.Stat()
	if err != nil {
		return unreadable(err)
	}
	if r.opened == nil || !os.SameFile(r.opened, info) || !r.continuesAt(log) {
		r.offset = 0
	}
	end := info.Size()
	if moreMayCome {
		end = lastLineEnd(log, r.offset, end)
	}
	if r.opened = info; !r.query.Since.IsZero() && info.ModTime().Add(time.Second).Before(r.query.Since) {
		return nil
	}
	if end == r.offset {
		return nil
	}
	var failure error
	damaged, err := audit.Read(io.NewSectionReader(log, r.offset, end-r.offset), func(record audit.Record) bool {
		if record.Seq > r.seq {
			r.seq, r.ended = record.Seq, r.ended || endsCall(record) && record.Exec == "" && record.Container == record.Sandbox
			if r.wants(record) {
				r.matched, failure = true, v.Record(record)
			}
		}
		return failure == nil
	})
	if r.offset = end; damaged > 0 && v.Damaged != nil {
		v.Damaged(r.file.Path, damaged)
	}
	return cmp.Or(failure, unreadable(err))
}

// continuesAt reports whether the next record lies at the offset. After two
// trims, the file may be another one under the same inode number.
func (r *reader) continuesAt(log *os.File) (continues bool) {
	if info, err := log.Stat(); err != nil || info.Size() <= r.offset {
		return err == nil && info.Size() == r.offset
	}
	_, _ = audit.Read(io.NewSectionReader(log, r.offset, 1<<20), func(next audit.Record) bool { // read tells of any fault
		continues = next.Seq == r.seq+1
		return false
	})
	return continues
}

// lastLineEnd is where the last whole line between two offsets ends.
func lastLineEnd(log *os.File, from, to int64) int64 {
	block := make([]byte, 4096)
	for to > from {
		start := max(from, to-int64(len(block)))
		n, _ := log.ReadAt(block[:to-start], start) // the next reading tells of any fault
		if i := bytes.LastIndexByte(block[:n], '\n'); i >= 0 {
			return start + int64(i) + 1
		}
		to = start
	}
	return from
}

func endsCall(r audit.Record) bool { return r.Event == audit.Exit || r.Event == audit.Refusal }

// sandboxEvents name no call, though one has caused them or feels them.
var sandboxEvents = []audit.Event{audit.Egress, audit.Hosts, audit.Dropped, audit.Remnant}

func (r *reader) wants(record audit.Record) bool {
	shared := record.Exec == "" && (record.Event == audit.OOM && record.PID == 0 || slices.Contains(sandboxEvents, record.Event))
	if r.containers != nil && !shared && !slices.Contains(r.containers, record.Container) {
		return false
	}
	switch trace := r.query.Trace; {
	case trace == "":
	case record.Trace != trace:
		if !shared || len(r.running) == 0 {
			return false
		}
	case endsCall(record):
		delete(r.running, callOf(record))
	case record.Event == audit.Create || record.Event == audit.Exec:
		if r.running == nil {
			r.running = map[callID]bool{}
		}
		r.running[callOf(record)] = true
	}
	return !record.Time.Before(r.query.Since)
}
