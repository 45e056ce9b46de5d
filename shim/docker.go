package shim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/containerd/log"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/shim/internal/netns"
	"github.com/bellglass/bellglass/spec"
)

// dockerSide is what a container of Docker's has beside its sandbox.
type dockerSide struct {
	decoy *netns.Decoy
	// notice is set at the container's end, if its files could not be kept.
	notice string

	adopting sync.Mutex // guards adopted
	// adopted is the start of the last copy that is known to be dealt with.
	adopted time.Time
}

// prepareForDocker makes the namespace for Docker's networks. Docker puts its
// interfaces wherever the task's process is, at any time, and gVisor would use them.
func (c *container) prepareForDocker(ctx context.Context) (err error) {
	docker := c.hardened.Docker
	if docker == nil {
		return nil
	}
	if c.docker.decoy, err = netns.NewDecoy(); err != nil {
		return err
	}
	c.undo.armSure(c.docker.decoy.Close)
	c.init.update(func(s *processState) { s.pid = c.docker.decoy.Pid })
	for _, layer := range c.hardened.Layers.Folders {
		if layer.Volume != nil {
			c.record.Covered = append(c.record.Covered, layer.Volume.Source.Path)
		}
	}
	if docker.NetworkSocket != "" {
		if err := c.announceNetwork(ctx, docker.NetworkSocket); err != nil {
			return because("Docker did not attach the network for its ports", err)
		}
	}
	return os.Symlink(c.docker.decoy.Path(), spec.EngineNetworkPath(c.bundle))
}

// announceNetwork does the work of Docker's hook, and runs no program on the host.
func (c *container) announceNetwork(ctx context.Context, socket string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(time.Minute)) // a socket takes one
	if err := json.NewEncoder(conn).Encode(struct{ ContainerID, Key string }{c.id, c.docker.decoy.Path()}); err != nil {
		return err
	}
	answer, err := io.ReadAll(conn)
	if err == nil && string(answer) != "success" {
		err = errors.New(safetext.Line(string(answer)))
	}
	return err
}

func (c *container) showToDocker(context.Context) error {
	if c.hardened.Docker == nil {
		return nil
	}
	return c.binds.ShowToDocker()
}

// watchForDocker follows the start, until whose end Docker begins no copy.
func (c *container) watchForDocker() {
	c.docker.adopting.Lock()
	defer c.docker.adopting.Unlock()
	c.docker.adopted = c.lastCopy()
	go c.watchCopies(c.docker.adopted)
	go c.followDecoy()
}

// followDecoy passes on a SIGKILL for the task's pid, which is Docker's last resort.
func (c *container) followDecoy() {
	select {
	case <-c.docker.decoy.Exited:
		c.sandbox.kill()
	case <-c.sandbox.alive.Done():
	}
}

// lastCopy is when docker cp last began. Docker tells no runtime of a copy, but
// each time it sets the owner of these files.
func (c *container) lastCopy() (last time.Time) {
	for _, name := range []string{"hostname", "hosts", "resolv.conf"} {
		var stat unix.Stat_t
		if unix.Stat(filepath.Join(c.hardened.Docker.Dir, name), &stat) == nil && time.Unix(stat.Ctim.Unix()).After(last) {
			last = time.Unix(stat.Ctim.Unix())
		}
	}
	return last
}

// copyTick is how often the shim looks for a copy. Copies that begin within
// two of them look like one.
const copyTick = 500 * time.Millisecond

// adoptCopies comes before an exec, which Docker holds back until a copy has ended.
func (c *container) adoptCopies() {
	if c.hardened.Docker == nil {
		return
	}
	c.docker.adopting.Lock()
	defer c.docker.adopting.Unlock()
	if began := c.lastCopy(); began.After(c.docker.adopted) {
		// One that has only just begun may have slipped in behind this exec.
		if time.Since(began) > 2*copyTick {
			c.docker.adopted = began
		}
		c.adoptSince(began)
	}
}

func (c *container) adoptSince(began time.Time) bool {
	c.sandbox.mu.Lock()
	users := maps.Clone(c.sandbox.uids)
	c.sandbox.mu.Unlock()
	return c.binds.AdoptCopies(began.Add(-2*copyTick), users)
}

// watchCopies serves the processes that already run. Nothing tells when a copy
// ends, so it looks until it has found nothing for some time.
func (c *container) watchCopies(seen time.Time) {
	const patience = 6
	for left := 0; !c.sandbox.endsWithin(copyTick); left = max(left-1, 0) {
		if began := c.lastCopy(); began.After(seen) {
			seen, left = began, patience
		}
		if left > 0 && c.adoptSince(seen) {
			left = patience
		}
	}
}

// keepForDocker comes before the exit is told, since a client then asks for the files.
func (c *container) keepForDocker() {
	if c.hardened.Docker == nil || !c.init.state().running() {
		return
	}
	if err := c.binds.KeepForDocker(); err != nil {
		log.L.WithError(err).Warn("cannot keep the container's files")
		c.docker.notice = fmt.Sprintf("bellglass: the files of this run were not kept: %s (hint: write what must last to a named volume)\n", safetext.Line(err.Error()))
	}
}

// uncover takes a dead shim's layers off Docker's volumes.
func (r *record) uncover() {
	for _, volume := range r.Covered {
		_ = unix.Unmount(volume, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW) // it may never have been mounted
	}
}
