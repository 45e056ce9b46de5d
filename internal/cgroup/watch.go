package cgroup

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// fastestHog, in bytes a second, sets how often memory is looked at.
const fastestHog = 2 << 30

// watch calls wake whenever memory may have run short, until events is closed.
func (c *Cgroup) watch(events *os.File, wake func()) {
	buffer := make([]byte, 512)
	for {
		if _, err := events.Read(buffer); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			return
		}
		wake()
		_ = events.SetReadDeadline(c.nextLook()) // if it is closed, Read says so
	}
}

// nextLook is never, unless cached files have carried version 1 past its alarm:
// nothing then tells that a hog is taking their place.
func (c *Cgroup) nextLook() time.Time {
	a := c.currentAllowance()
	if used, _ := readNumber(c.file("memory", "memory.usage_in_bytes", "")); unified() || used < a.threshold {
		return time.Time{}
	}
	held, _ := c.Held()
	left := time.Duration(float64(a.threshold+a.margin()/2-held) / fastestHog * float64(time.Second))
	return time.Now().Add(min(max(left, 2*time.Millisecond), time.Second))
}

func (c *Cgroup) memoryEvents() (_ *os.File, err error) {
	var fd int
	if unified() {
		if fd, err = unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK); err != nil {
			return nil, err
		}
		_, err = unix.InotifyAddWatch(fd, c.file("memory", "", "memory.events"), unix.IN_MODIFY)
	} else {
		eventfd, openErr := c.v1.OOMEventFD()
		if openErr != nil {
			return nil, openErr
		}
		fd = int(eventfd)
		err = unix.SetNonblock(fd, true)
	}
	if err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), "memory events"), nil
}

// setAlarm has version 1 signal events when its usage crosses level. That takes
// the kernel some 20 ms. If it fails, the stall at the hard limit still signals.
func (c *Cgroup) setAlarm(events *os.File, level int64) {
	usage, err := os.Open(c.file("memory", "memory.usage_in_bytes", ""))
	if err != nil {
		return
	}
	defer func() { _ = usage.Close() }()
	if raw, err := events.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = os.WriteFile(c.file("memory", "cgroup.event_control", ""), fmt.Appendf(nil, "%d %d %d", fd, usage.Fd(), level), 0)
		})
	}
	_ = events.SetReadDeadline(time.Now()) // it may have been crossed already
}
