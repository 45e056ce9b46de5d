package audit

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

const (
	// reserve is room past a live log's end that the disk has set aside, and
	// that no record of a workload's can use.
	reserve = 128 << 10
	// allocationStep spares most writes a request for room.
	allocationStep = 16 << 10
)

// Rescue lets a call's records use all of the reserve, until it ends. It is for
// a copy out of the sandbox, which is wanted most when the disk is full.
func (l *Log) Rescue(call Origin) {
	call = l.secrets.Clean(Record{Origin: call}).Origin
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.rescues == nil {
		l.rescues = map[Origin]bool{}
	}
	l.rescues[call] = true
}

// spareAfter is how much of the reserve r must leave. A call that was recorded
// gets its end recorded too.
func (l *Log) spareAfter(r Record) int64 {
	switch {
	case l.rescues[r.Origin] || r.Event == Exit && r.Exec == "":
		return 0
	case r.Event == Exit || r.Event == Timeout:
		return reserve / 2
	}
	return reserve
}

// allocate has the disk set aside that many bytes past the file's end.
func (l *Log) allocate(room int64) error {
	end := l.size() + room
	if end <= l.allocated {
		return nil
	}
	switch err := unix.Fallocate(int(l.file.Fd()), unix.FALLOC_FL_KEEP_SIZE, l.size(), room+allocationStep); {
	case err == nil:
		l.allocated = end + allocationStep
	// After any other error there is only no reserve, as on ZFS, and the write decides.
	case errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT):
		return &fs.PathError{Op: "write", Path: l.path, Err: err}
	}
	return nil
}

// cutBack takes bytes off the file's end, and gives up the reserve.
func (l *Log) cutBack(bytes int64) error {
	info, err := l.file.Stat()
	if err != nil {
		return err
	}
	l.allocated = 0
	return l.file.Truncate(info.Size() - bytes)
}
