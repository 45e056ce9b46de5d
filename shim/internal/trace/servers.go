package trace

import (
	"time"

	"golang.org/x/sys/unix"
)

// NoticeServers has notice called whenever a server may have come or gone. It must not block.
func (w *Watcher) NoticeServers(notice func()) {
	w.locked(func(time.Time) { w.tracker.noticeServers = notice })
}

func (m message) mayChangeServers() bool {
	return m.kind == exited || m.kind == rawSyscall && m.syscall == unix.SYS_LISTEN
}
