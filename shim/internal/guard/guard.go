// Package guard judges the calls that gVisor makes on the host's files.
//
// No mount can keep the setuid bit from being set, nor a name that does not yet
// exist from being made, and a mount over a file falls off when the host replaces
// that file. A filter inside cannot tell a folder from a program. So runsc starts
// under a filter of the host's that holds such calls until the shim has answered.
// Once the shim is gone, they all fail.
//
// It restrains the workload, and takes gVisor at its word about each call.
package guard

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/containerd/log"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/spec"
)

// Guard serves one sandbox.
type Guard struct {
	listener int
	// Until it has started, runsc has work of its own outside the containers' files.
	started atomic.Bool
	// unmarked are the last locks that could not be marked. Only serve uses them.
	unmarked []*os.File

	mu sync.Mutex // guards containers
	// containers are judged one by one, so that none can loosen another's places.
	containers map[string]*places
}

// Add upholds a container's places, until Remove.
func (g *Guard) Add(container string, live spec.Live) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.containers == nil {
		g.containers = map[string]*places{}
	}
	g.containers[container] = newPlaces(live)
}

// Remove is for a container that has ended.
func (g *Guard) Remove(container string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.containers, container)
}

// Boot calls create, which starts gVisor, under the filter. It keeps the
// goroutine's thread for good, so the goroutine must end soon after.
func (g *Guard) Boot(watch spec.Watch, create func() error) (err error) {
	runtime.LockOSThread()
	if g.listener, err = install(watch); errors.Is(err, unix.EBUSY) {
		return fault.Failf("mount it read-only or use --review, with nothing hidden; or run containerd where no syscall is intercepted",
			"cannot guard a host folder: containerd is itself under a seccomp listener, as in Sysbox or with LXD's security.syscalls.intercept, and Linux allows only one")
	} else if err != nil {
		return fmt.Errorf("filter gVisor's calls on the host's files: %w", err)
	}
	go g.serve()
	return create()
}

// Started says that the sandbox's first container runs.
func (g *Guard) Started() { g.started.Store(true) }

// serve ends with the last process under the filter.
func (g *Guard) serve() {
	defer func() { _ = unix.Close(g.listener) }()
	defer g.forgetLocks(0)
	for ready := []unix.PollFd{{Fd: int32(g.listener), Events: unix.POLLIN}}; ; {
		_, err := unix.Poll(ready, -1)
		if err == nil && ready[0].Revents&unix.POLLHUP != 0 {
			return
		}
		var c call
		if err == nil && ready[0].Revents&unix.POLLIN != 0 {
			if _, err = ioctl(g.listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &c); err == nil {
				g.judge(&c)
			}
		}
		// ENOENT: a signal took the call back, and it will come again.
		if err != nil && !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.ENOENT) {
			log.L.WithError(err).Error("cannot hear gVisor's calls, so they fail from now on")
			return
		}
	}
}

func (g *Guard) reply(c *call, a answer) error {
	a.id = c.id
	_, err := ioctl(g.listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &a)
	return err
}

// replyWithFile answers an open with a copy of fd.
func (g *Guard) replyWithFile(c *call, fd int) error {
	theirs, err := ioctl(g.listener, unix.SECCOMP_IOCTL_NOTIF_ADDFD, &newDescriptor{id: c.id, source: uint32(fd), openFlags: unix.O_CLOEXEC})
	if err != nil {
		return err
	}
	return g.reply(c, answer{value: int64(theirs)})
}

// descriptor names one of the caller's open files.
func (c *call) descriptor(fd string) string {
	return "/proc/" + strconv.Itoa(int(c.thread)) + "/fd/" + fd
}

// file is what a call names: an entry of an open folder, or with no name an open file.
type file struct{ fd, name string }

// errNotGVisors is for a path in a form that gVisor never uses for a workload.
var errNotGVisors = errors.New("a call of runsc's own")

// entry reads a folder and a name from two arguments.
func (c *call) entry(argument int) (file, error) {
	buffer := make([]byte, unix.NAME_MAX+1)
	local := []unix.Iovec{{Base: &buffer[0]}}
	local[0].SetLen(len(buffer))
	// Apart at a page's end, since the next one need not exist.
	at := uintptr(c.args[argument+1])
	first := min(len(buffer), unix.Getpagesize()-int(at)%unix.Getpagesize())
	dir := int32(c.args[argument])
	if dir == unix.AT_FDCWD {
		return file{}, errNotGVisors
	}
	n, err := unix.ProcessVMReadv(int(c.thread), local, []unix.RemoteIovec{{Base: at, Len: first}, {Base: at + uintptr(first), Len: len(buffer) - first}}, 0)
	if err != nil {
		return file{}, err
	}
	name, _, ends := bytes.Cut(buffer[:n], []byte{0})
	switch {
	case bytes.ContainsRune(name, '/'):
		return file{}, errNotGVisors
	case !ends:
		return file{}, unix.ENAMETOOLONG
	}
	return file{strconv.Itoa(int(dir)), string(name)}, nil
}

// reopened reads an entry of the caller's /proc/self/fd, which is how gVisor names a file that it holds.
func (c *call) reopened(argument int) (file, error) {
	f, err := c.entry(argument)
	if _, notNumber := strconv.ParseUint(f.name, 10, 31); err == nil && notNumber != nil {
		err = errNotGVisors
	}
	return file{fd: f.name}, err
}

// goferRoot is where a gofer's mount namespace has the container's root.
const goferRoot = "/root"

// path says where the container sees a file.
func (c *call) path(f file) (string, error) {
	var buffer [unix.PathMax]byte
	n, err := unix.Readlink(c.descriptor(f.fd), buffer[:])
	if err != nil {
		return "", err
	}
	path, found := strings.CutPrefix(string(buffer[:n])+"/", goferRoot+"/")
	if !found {
		return "", errNotGVisors
	}
	return strings.TrimSuffix("/"+path+f.name, "/"), nil
}

// hold opens one of the caller's files, and makes sure that it was the caller's.
func (g *Guard) hold(c *call, f file) (fd int, stat unix.Stat_t, err error) {
	if fd, err = unix.Open(c.descriptor(f.fd), unix.O_PATH|unix.O_CLOEXEC, 0); err != nil {
		return -1, stat, err
	}
	if _, err = ioctl(g.listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, &c.id); err == nil {
		err = unix.Fstat(fd, &stat)
	}
	if err != nil {
		_ = unix.Close(fd)
	}
	return fd, stat, err
}
