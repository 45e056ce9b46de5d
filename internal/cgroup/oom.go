package cgroup

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// OOMKills counts the processes of the cgroup that the kernel has killed for
// want of memory, under its own limit or one above.
func (c *Cgroup) OOMKills() uint64 {
	return uint64(readKeyed(c.file("memory", "memory.oom_control", "memory.events"))["oom_kill"])
}

// DropOOMProtection takes from the cgroup's processes the favour that they
// inherit from containerd's unit. With it, a machine short of memory would kill
// any other program before a sandbox.
func (c *Cgroup) DropOOMProtection() {
	list, _ := os.ReadFile(c.file("memory", "cgroup.procs", "cgroup.procs"))
	for pid := range strings.FieldsSeq(string(list)) {
		file := "/proc/" + pid + "/oom_score_adj"
		if score, _ := readNumber(file); score < 0 {
			_ = os.WriteFile(file, []byte("0"), 0) // it may have ended since
		}
	}
}

// watchOOM calls wake whenever memory may have run short, until it is closed.
func (c *Cgroup) watchOOM(wake func()) (io.Closer, error) {
	fd, err := c.oomEvents()
	if err != nil {
		return nil, fmt.Errorf("watch the memory of cgroup %s: %w", c.path, err)
	}
	events := os.NewFile(uintptr(fd), "oom events")
	go func() {
		buffer := make([]byte, 512)
		for {
			if _, err := events.Read(buffer); err != nil {
				return
			}
			wake()
		}
	}()
	return events, nil
}

func (c *Cgroup) oomEvents() (fd int, err error) {
	if unified() {
		if fd, err = unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK); err != nil {
			return 0, err
		}
		_, err = unix.InotifyAddWatch(fd, c.file("memory", "", "memory.events"), unix.IN_MODIFY)
	} else {
		eventfd, openErr := c.v1.OOMEventFD()
		if openErr != nil {
			return 0, openErr
		}
		fd = int(eventfd)
		err = unix.SetNonblock(fd, true)
	}
	if err != nil {
		_ = unix.Close(fd)
	}
	return fd, err
}
