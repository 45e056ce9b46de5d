package audit

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Path is the log's file.
func (l *Log) Path() string { return l.path }

// Resume opens the log of a shim that has died, to say so in it.
func Resume(path string, limits Limits) (*Log, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND, 0)
	if err != nil {
		return nil, err
	}
	// Each container of a pod is cleaned up by a process of its own.
	for deadline := time.Now().Add(2 * time.Second); unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil; {
		if time.Now().After(deadline) {
			return nil, errors.Join(fmt.Errorf("%s is still being written", path), file.Close())
		}
		time.Sleep(10 * time.Millisecond)
	}
	_ = os.Remove(path + trimSuffix) // there only if the shim died in a trim
	l := &Log{path: path, limits: limits, file: file}
	_, err = scan(file, func(r Record, line []byte) bool {
		l.seq = max(l.seq, r.Seq)
		l.used[r.class()] += int64(len(line))
		return true
	})
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	if info, err := file.Stat(); err == nil {
		last := []byte{'\n'}
		_, _ = file.ReadAt(last, info.Size()-1) // an empty file has none
		l.torn = last[0] != '\n'
	}
	return l, nil
}
