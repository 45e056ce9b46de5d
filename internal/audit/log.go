package audit

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Limits cap one sandbox's file and the whole folder, in bytes.
type Limits struct {
	File  int64 `json:"file"`
	Total int64 `json:"total"`
}

// Log is one sandbox's file, open for writing.
type Log struct {
	path    string
	limits  Limits
	secrets Secrets

	mu   sync.Mutex // guards the rest
	file *os.File
	seq  uint64
	used [classes]int64
	// lost counts the events that could not be written, and lostFrom names their sandbox.
	lost     uint64
	lostFrom Origin
	// torn is set while the file ends in a part of a line.
	torn bool
	// allocated is how far the disk has promised room, and rescues are the calls
	// that may use the last of it.
	allocated int64
	rescues   map[Origin]bool
}

// Open makes the log of a new sandbox in dir.
func Open(dir, sandbox string, limits Limits) (*Log, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if filepath.Base(sandbox) != sandbox {
		return nil, fmt.Errorf("%q is not a sandbox's ID", sandbox)
	}
	l := &Log{path: filepath.Join(dir, fileName(time.Now(), sandbox)), limits: limits}
	var err error
	if l.file, err = createLocked(l.path); err != nil {
		return nil, err
	}
	return l, nil
}

// createLocked makes a private file. Its lock marks the sandbox as live, and
// ends with the shim however that ends.
func createLocked(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX); err != nil {
		return nil, errors.Join(fmt.Errorf("lock %s: %w", path, err), file.Close(), os.Remove(path))
	}
	return file, nil
}

// Secrets are the values that Write masks.
func (l *Log) Secrets() *Secrets { return &l.secrets }

// Write appends a record. One that fails is counted in a later record.
func (l *Log) Write(r Record) error { return l.write(r, r.events()) }

// Offer is Write for a record that its caller keeps if it fails, so that it is not lost.
func (l *Log) Offer(r Record) error { return l.write(r, 0) }

func (l *Log) write(r Record, lostWithIt uint64) error {
	r = l.secrets.Clean(r)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file == nil {
		return os.ErrClosed
	}
	spare := l.spareAfter(r)
	err := l.noteLosses(spare)
	if err == nil {
		err = l.append(r, spare)
	}
	if err != nil {
		l.lost, l.lostFrom = l.lost+lostWithIt, r.Origin
	}
	if r.Event == Exit || r.Event == Refusal {
		delete(l.rescues, r.Origin)
	}
	return err
}

func (l *Log) noteLosses(spare int64) error {
	if l.lost == 0 {
		return nil
	}
	err := l.append(dropped(l.lostFrom, l.lost, "the log could not be written"), spare)
	if err == nil {
		l.lost = 0
	}
	return err
}

// append writes r whole or not at all, and only if spare bytes of room are then left.
func (l *Log) append(r Record, spare int64) error {
	line, err := encode(r, l.seq+1)
	if err != nil {
		return err
	}
	if class := r.class(); l.used[class]+int64(len(line)) > class.share(l.limits.File) {
		// A trim needs room of its own, so what may use the reserve does not wait for one.
		if err := l.trim(class, r.Origin); err != nil && (spare == reserve || l.size() > l.limits.File-maxLine) {
			return fmt.Errorf("trim %s: %w", l.path, err)
		}
		if line, err = encode(r, l.seq+1); err != nil { // the trim took its number
			return err
		}
	}
	if l.torn {
		line = append([]byte("\n"), line...)
	}
	if err := l.allocate(int64(len(line)) + spare); err != nil {
		return err
	}
	if n, err := l.file.Write(line); err != nil {
		if n > 0 && l.cutBack(int64(n)) != nil {
			l.torn = true
		}
		return err
	}
	l.used[r.class()] += int64(len(line))
	l.seq, l.torn = l.seq+1, false
	return nil
}

func (l *Log) size() (size int64) {
	for _, used := range l.used {
		size += used
	}
	return size
}

func encode(r Record, seq uint64) ([]byte, error) {
	if r.Version, r.Seq = FormatVersion, seq; r.Time.IsZero() {
		r.Time = time.Now()
	}
	r.Time = r.Time.UTC()
	line, err := json.Marshal(r)
	return append(line, '\n'), err
}

// Close ends the log, and removes the oldest ones if the folder is over its cap.
func (l *Log) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file == nil {
		return nil
	}
	// The prune comes before the lock goes, so that this log, the latest to end, is kept.
	err := errors.Join(l.noteLosses(0), l.cutBack(0), pruneIfDue(filepath.Dir(l.path), l.limits.Total, l.size()), l.file.Close())
	l.file = nil
	return err
}

func dropped(from Origin, count uint64, why string) Record {
	sandbox := Origin{Namespace: from.Namespace, Sandbox: from.Sandbox, Pod: from.Pod}
	return Record{Event: Dropped, Origin: sandbox, Count: count, Detail: why}
}

// events is how many events are missing when r is.
func (r Record) events() uint64 {
	if r.Event == Dropped {
		return r.Count
	}
	return 1
}
