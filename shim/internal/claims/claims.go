// Package claims gives each host folder one sandbox that writes it, since no
// file lock holds between two.
//
// A claim is a set of read locks on the folder itself and on those above it,
// each at an offset that says what it stands for. So the kernel ends it with the
// shim, it needs no place to be kept, and every containerd on the machine sees it,
// whoever runs that. A workload's own locks never leave gVisor.
package claims

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/spec"
)

// A lock's offset is base + mark<<markShift + pid<<pidShift + the descriptor of
// the holder's label. Another layout must take another base.
const (
	base                = 0x6267_0100 << 32
	markShift, pidShift = 38, 16
	labelPrefix         = "bellglass claim of "
)

// mark is what a lock says of its file.
type mark int64

const (
	written mark = iota
	writtenShared
	// holds marks a folder above one that is written.
	holds
	holdsShared
)

// Clash is another sandbox's claim.
type Clash struct {
	// Asked is the folder that was asked for. At is that one, or the one above it that Holder writes.
	Asked, At, Holder string
	// Below is set if Holder writes only a part of Asked.
	Below bool
}

func (c *Clash) Error() string {
	what := "it"
	if c.Below {
		what = "a part of it"
	} else if c.At != c.Asked {
		what = "all of " + c.At
	}
	return fmt.Sprintf("%s cannot have a second writer: %s writes %s, and no file lock holds between sandboxes", c.Asked, c.Holder, what)
}

// Holder is one sandbox, whose claims never clash with each other.
type Holder struct {
	mu sync.Mutex // guards all
	// label is a file in memory whose name tells others who we are.
	label *os.File
	// files has one open file for each inode, since a file does not see its own locks.
	files map[[2]uint64]*os.File
	marks map[lock]bool
	ended bool
}

type lock struct {
	file *os.File
	mark mark
}

// Take makes all the claims or none. Its error may be a *Clash.
func (h *Holder) Take(name string, claims []spec.Claim) (err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(claims) == 0 || h.ended {
		return nil
	}
	if h.label == nil {
		const longest = 200
		fd, err := unix.MemfdCreate(labelPrefix+name[:min(len(name), longest)], unix.MFD_CLOEXEC)
		if err != nil {
			return os.NewSyscallError("memfd_create", err)
		}
		h.label, h.files, h.marks = os.NewFile(uintptr(fd), "label"), map[[2]uint64]*os.File{}, map[lock]bool{}
	}
	// Each marks before it looks, so two that come at once may both step back.
	const tries = 6
	for try := 1; ; try++ {
		err = h.try(claims)
		if _, clashed := errors.AsType[*Clash](err); !clashed || try == tries {
			return err
		}
		time.Sleep(rand.N(time.Duration(try) * 10 * time.Millisecond))
	}
}

// step is one lock to place, and the marks of others that forbid it.
type step struct {
	lock
	asked, at string
	rivals    []mark
}

func (h *Holder) try(claims []spec.Claim) error {
	steps, err := h.plan(claims)
	var placed []lock
	for i := 0; err == nil && i < len(steps); i++ {
		if l := steps[i].lock; !h.marks[l] {
			if err = h.set(l, unix.F_RDLCK); err != nil {
				err = fmt.Errorf("lock %s: %w", steps[i].at, err)
			}
			h.marks[l], placed = true, append(placed, l)
		}
	}
	for i := 0; err == nil && i < len(steps); i++ {
		err = steps[i].look()
	}
	if err != nil {
		for _, l := range placed {
			delete(h.marks, l)
			_ = h.set(l, unix.F_UNLCK) // or it goes with the sandbox
		}
	}
	return err
}

func (h *Holder) plan(claims []spec.Claim) (steps []step, err error) {
	for _, c := range claims {
		own, above := step{lock: lock{mark: written}, rivals: []mark{written, writtenShared, holds, holdsShared}}, step{lock: lock{mark: holds}, rivals: []mark{written, writtenShared}}
		if c.Shared {
			own, above = step{lock: lock{mark: writtenShared}, rivals: []mark{written, holds}}, step{lock: lock{mark: holdsShared}, rivals: []mark{written}}
		}
		own.asked, own.at, above.asked = c.Source.Path, c.Source.Path, c.Source.Path
		var inode [2]uint64
		if own.file, inode, err = h.open(c.Source.Path, 0); err != nil {
			return nil, err
		} else if inode != [2]uint64{c.Source.Device, c.Source.Inode} {
			return nil, fmt.Errorf("%s was replaced after it was checked", c.Source.Path)
		}
		steps = append(steps, own)
		for _, path := range []string{c.Source.Path, c.Origin} {
			for above.at = filepath.Dir(path); len(above.at) > 1; above.at = filepath.Dir(above.at) {
				// A folder that we cannot read is none that our user's sandboxes write.
				if above.file, _, err = h.open(above.at, unix.O_DIRECTORY); err == nil {
					steps = append(steps, above)
				} else if !errors.Is(err, fs.ErrPermission) {
					return nil, err
				}
			}
		}
	}
	return steps, nil
}

func (h *Holder) open(path string, flags int) (file *os.File, inode [2]uint64, err error) {
	if file, err = os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW|unix.O_NOCTTY|flags, 0); err != nil {
		return nil, inode, err
	}
	var stat unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &stat); err != nil {
		return nil, inode, errors.Join(err, file.Close())
	}
	inode = [2]uint64{stat.Dev, stat.Ino}
	if known := h.files[inode]; known != nil {
		return known, inode, file.Close()
	}
	h.files[inode] = file
	return file, inode, nil
}

func (h *Holder) set(l lock, how int16) error {
	at := base + int64(l.mark)<<markShift + int64(os.Getpid())<<pidShift + int64(h.label.Fd())%(1<<pidShift)
	return unix.FcntlFlock(l.file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: how, Start: at, Len: 1})
}

func (s step) look() error {
	for _, rival := range s.rivals {
		first := base + int64(rival)<<markShift
		found := unix.Flock_t{Type: unix.F_WRLCK, Start: first, Len: 1 << markShift}
		if err := unix.FcntlFlock(s.file.Fd(), unix.F_OFD_GETLK, &found); err != nil {
			return fmt.Errorf("read the locks of %s: %w", s.at, err)
		}
		if found.Type != unix.F_UNLCK {
			return &Clash{Asked: s.asked, At: s.at, Holder: nameOf(found.Start - first), Below: rival >= holds}
		}
	}
	return nil
}

func nameOf(holder int64) string {
	if holder < 0 {
		return "a program on the host"
	}
	pid := holder >> pidShift
	link, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", pid, holder%(1<<pidShift)))
	if name, found := strings.CutPrefix(link, "/memfd:"+labelPrefix); found {
		return strings.TrimSuffix(name, " (deleted)")
	}
	return fmt.Sprintf("a sandbox of another containerd (its shim is process %d)", pid)
}

// End gives up every claim, for good.
func (h *Holder) End() {
	h.mu.Lock()
	defer h.mu.Unlock()
	// A close alone would leave the locks to a child that has yet to exec.
	for l := range h.marks {
		_ = h.set(l, unix.F_UNLCK)
	}
	for _, file := range h.files {
		_ = file.Close()
	}
	_ = h.label.Close()
	h.files, h.marks, h.ended = nil, nil, true
}
