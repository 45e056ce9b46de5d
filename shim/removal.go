package shim

import (
	"context"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/hostpath"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/shim/internal/catalog"
)

// takeRemoval accepts a client's offer, if it has made one, to leave the removal
// of a container that has just ended to the shim.
func (s *service) takeRemoval(c *container) {
	if c.init.lifeline.Load() == nil {
		return
	}
	dir := filepath.Dir(c.init.endpoints.Stdout)
	if os.Rename(filepath.Join(dir, wire.RemovalOffered), filepath.Join(dir, wire.RemovalTaken)) == nil {
		go s.removeAfterClient(c, dir)
	}
}

// removeAfterClient waits until the client has read all, or has died. If this
// fails, the folder stays, and the next client that finds it unlocked tries again.
func (s *service) removeAfterClient(c *container, dir string) {
	held, err := hostpath.Lock(dir, unix.LOCK_EX)
	if err != nil {
		return // the client has removed it all
	}
	defer func() { _ = held.Close() }()
	taken := filepath.Join(dir, wire.RemovalTaken)
	if _, err := os.Lstat(taken); err != nil {
		return
	}
	// containerd shuts the shim down halfway.
	done := make(chan struct{})
	defer close(done)
	s.exit.RegisterCallback(func(context.Context) error {
		<-done
		return nil
	})
	<-c.init.exited
	if (catalog.Catalog{Address: s.containerd, Namespace: c.init.origin.Namespace, Container: c.id}).Remove() {
		_ = os.RemoveAll(dir)
	} else {
		_ = os.Remove(taken) // so that lists show the container again
	}
}
