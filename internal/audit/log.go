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
	path   string
	limits Limits

	mu   sync.Mutex // guards the rest
	file *os.File
	seq  uint64
	used [classes]int64
	// lost counts records that could not be written, and torn is set when the
	// last of them may have left a part of a line.
	lost uint64
	torn bool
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

// Write appends a record. One that fails is counted in a later record.
func (l *Log) Write(r Record) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file == nil {
		return os.ErrClosed
	}
	if l.lost > 0 && l.append(dropped(r.Origin, l.lost, "the log could not be written")) == nil {
		l.lost = 0
	}
	err := l.append(r.Clip())
	if err != nil {
		l.lost += r.events()
	}
	return err
}

func (l *Log) append(r Record) error {
	line, err := l.encode(r)
	if err != nil {
		return err
	}
	if class := r.class(); l.used[class]+int64(len(line)) > class.share(l.limits.File) {
		if err := l.trim(class, r.Origin); err != nil {
			return fmt.Errorf("trim %s: %w", l.path, err)
		}
		if line, err = l.encode(r); err != nil { // the trim took its number
			return err
		}
	}
	if l.torn {
		line = append([]byte("\n"), line...)
	}
	n, err := l.file.Write(line)
	l.used[r.class()] += int64(n)
	if n > 0 {
		l.seq++
		l.torn = err != nil
	}
	return err
}

func (l *Log) encode(r Record) ([]byte, error) {
	if r.Version, r.Seq = FormatVersion, l.seq+1; r.Time.IsZero() {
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
	var size int64
	for _, used := range l.used {
		size += used
	}
	// Before the lock goes, so that this log, the latest to end, is kept.
	err := errors.Join(pruneIfDue(filepath.Dir(l.path), l.limits.Total, size), l.file.Close())
	l.file = nil
	return err
}

func dropped(from Origin, count uint64, why string) Record {
	sandbox := Origin{Namespace: from.Namespace, Sandbox: from.Sandbox, Pod: from.Pod}
	return Record{Event: Dropped, Origin: sandbox, Count: count, Detail: why}.Clip()
}

// events is how many events are missing when r is.
func (r Record) events() uint64 {
	if r.Event == Dropped {
		return r.Count
	}
	return 1
}
