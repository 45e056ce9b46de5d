package shim

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/containerd/log"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/aside"
	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/internal/wire"
)

const (
	// reviewTick is how often the disk's free room is read, which costs one call.
	reviewTick = 50 * time.Millisecond
	// A survey walks all that was written. Routine ones rest surveyRest times as long as they took.
	surveyEvery, surveyRest = time.Second, 50
)

// reviewGuard ends a sandbox that keeps more aside than its review may hold.
// No filesystem does that for it: a rootless containerd has no quotas and no
// loop devices, and to make one for each review would slow every start.
type reviewGuard struct {
	root      *container
	surveyors []*aside.Surveyor
	size      int64
}

// guardReview must follow the launch.
func (c *container) guardReview(context.Context) error {
	g := reviewGuard{c, c.binds.Surveyors(), int64(c.sandbox.profile.Review.Size)}
	if len(g.surveyors) == 0 {
		return nil
	}
	ctx, stop := context.WithCancel(c.sandbox.alive)
	done := make(chan struct{})
	go func() {
		defer close(done)
		g.watch(ctx)
	}()
	c.undo.armSure(func() {
		stop()
		<-done
	})
	return nil
}

func (g reviewGuard) watch(ctx context.Context) {
	tick := time.NewTicker(reviewTick)
	defer tick.Stop()
	// headroom shrinks by all that anyone writes to the disk. Only then is it worth finding out who.
	free := g.freeRoom()
	headroom, stirred, due := g.headroom(g.survey()), false, time.Now()
	for {
		select {
		case <-ctx.Done():
			// It also takes the last notes. A sandbox can reserve a disk and end within one tick.
			if g.survey() > g.size {
				g.release()
			}
			return
		case <-tick.C:
		}
		g.list()
		before := free
		free = g.freeRoom()
		headroom, stirred = headroom-max(before-free, 0), stirred || free != before
		if began := time.Now(); headroom >= 0 && stirred && began.After(due) {
			// What others free on the disk hides as much of the sandbox's writing.
			if used := g.survey() + g.unlinked(); used > g.size {
				headroom = -1
			} else {
				headroom = min(headroom, g.headroom(used))
			}
			stirred, due = false, time.Now().Add(max(surveyEvery, surveyRest*time.Since(began)))
		}
		if headroom >= 0 {
			continue
		}
		// Held still, it can neither write on nor move files out of the survey's way.
		box := g.root.sandbox
		box.process.Signal(unix.SIGSTOP)
		used := g.survey() + g.unlinked()
		if used > g.size {
			g.end()
			return
		}
		box.process.Signal(unix.SIGCONT)
		headroom = g.headroom(used)
	}
}

// list takes a fifth of a tick, until it is done.
func (g reviewGuard) list() {
	for _, s := range g.surveyors {
		if err := s.List(reviewTick / 5); err != nil {
			log.L.WithError(err).Warn("cannot list the reviewed folder")
		}
	}
}

// headroom is never so small that others' writes would hold the sandbox still all the time.
func (g reviewGuard) headroom(used int64) int64 { return max(g.size-used, g.size/32) }

// freeRoom counts a free inode as a survey counts a used one.
func (g reviewGuard) freeRoom() int64 {
	disk := g.disk()
	return int64(disk.Bfree)*disk.Bsize + int64(min(disk.Ffree, 1<<48))*aside.EntryCost
}

func (g reviewGuard) disk() (stat unix.Statfs_t) {
	_ = unix.Statfs(g.surveyors[0].Store, &stat) // it is held open
	return stat
}

// survey takes a review that it cannot measure for a full one.
func (g reviewGuard) survey() (used int64) {
	for _, s := range g.surveyors {
		part, err := s.Survey(g.size - used)
		if used += part; err != nil {
			log.L.WithError(err).Warn("cannot measure the review")
			return g.size + 1
		}
	}
	return used
}

// unlinked is the room of files that have no name, and that the sandbox holds open.
func (g reviewGuard) unlinked() (used int64) {
	box := g.root.sandbox
	gofer, _ := box.runtime.GoferPid(box.id, g.root.id)
	seen, blocks := map[[2]uint64]bool{}, g.disk().Blocks
	for _, pid := range []int{box.process.Pid, gofer} {
		dir := filepath.Join("/proc", strconv.Itoa(pid), "fd")
		entries, _ := os.ReadDir(dir) // a process that has ended holds nothing
		for _, entry := range entries {
			var stat unix.Stat_t
			var filesystem unix.Statfs_t
			link := filepath.Join(dir, entry.Name())
			if unix.Stat(link, &stat) != nil || stat.Nlink > 0 || seen[[2]uint64{stat.Dev, stat.Ino}] || unix.Statfs(link, &filesystem) != nil {
				continue
			}
			// An overlay tells the size of the disk that takes its writes.
			if seen[[2]uint64{stat.Dev, stat.Ino}] = true; filesystem.Type == unix.OVERLAYFS_SUPER_MAGIC && filesystem.Blocks == blocks {
				used += stat.Blocks * 512
			}
		}
	}
	return used
}

func (g reviewGuard) end() {
	box := g.root.sandbox
	box.killBecause(wire.Outcome{
		Reason: wire.Killed,
		Detail: fmt.Sprintf("its changes passed the %s that the review may hold (--review-size); they are kept", units.Size(g.size)),
	})
	box.endsWithin(10 * time.Second)
	g.release()
}

// release is needed since one call can reserve a whole disk, faster than any guard.
func (g reviewGuard) release() {
	for _, s := range g.surveyors {
		if err := s.Release(); err != nil {
			log.L.WithError(err).Warn("cannot give back the room that the review reserved")
		}
	}
}
