// Package mounts hands runsc the very files that the rules checked, and the
// layers that they planned. Each appears under the bundle only in a mount
// namespace made for one runsc call. containerd removes a bundle recursively,
// so a bind that a crash left in its namespace would cost the user their files.
package mounts

import (
	"fmt"
	"runtime"

	"github.com/containerd/containerd/v2/core/mount"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/spec"
)

// The main thread never ends, so it must not be one that While changes.
func init() { runtime.LockOSThread() }

// Set is the mounts of one container.
type Set struct {
	pins     []pin
	capped   []*cappedFile
	stacks   []spec.Bind
	layers   layers
	docker   *dockerView
	reviewed []*reviewed
	working  working
	hardened *spec.Result
}

// Pin takes hold of all that a hardened spec mounts. image is how containerd
// had the bundle's root mounted.
func Pin(hardened *spec.Result, bundle string, image []mount.Mount) (*Set, error) {
	s := &Set{layers: layers{Layers: hardened.Layers, bundle: bundle, image: image}, working: working{dir: workingDirOf(hardened)}, hardened: hardened}
	err := s.pinDocker(hardened.Docker, hardened.Spec.Process.User)
	if err == nil {
		err = s.pinBinds(hardened.Binds, hardened.Spec.Process.User)
	}
	if err == nil && hardened.TmpDir != "" {
		err = makeDiskDir(hardened.TmpDir)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// While calls do where each mount stands at its target. Only programs that do
// starts on its own goroutine see them. It can be called once.
func (s *Set) While(do func() error) error {
	defer s.unpin()
	if len(s.pins)+len(s.capped)+len(s.stacks)+len(s.reviewed)+len(s.layers.Folders) == 0 {
		if err := s.listScratch(); err != nil {
			return err
		}
		return do()
	}
	result := make(chan error, 1)
	go func() {
		// Never unlocked: the thread ends with the goroutine, and the namespace with it.
		runtime.LockOSThread()
		if err := s.attach(); err != nil {
			result <- fmt.Errorf("attach the mounts: %w", err)
		} else if err := s.layers.attach(); err != nil {
			result <- err
		} else if err := s.refuseSavedLinks(); err != nil {
			result <- err
		} else if err := s.working.show(&s.layers); err != nil {
			result <- err
		} else if err := s.listScratch(); err != nil {
			result <- err
		} else if err := s.docker.capture(&s.layers); err != nil {
			result <- err
		} else {
			result <- do()
		}
	}()
	return <-result
}

func (s *Set) attach() error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return err
	}
	if err := unix.Mount("", "/", "", unix.MS_SLAVE|unix.MS_REC, ""); err != nil {
		return err
	}
	for _, p := range s.pins {
		if err := p.attach(); err != nil {
			return err
		}
	}
	for _, c := range s.capped {
		if err := c.attach(); err != nil {
			return err
		}
	}
	for _, r := range s.reviewed {
		if err := r.attach(); err != nil {
			return err
		}
	}
	for _, b := range s.stacks {
		if err := attachStack(b); err != nil {
			return err
		}
	}
	return nil
}

func (s *Set) unpin() {
	for _, p := range s.pins {
		_ = p.mount.Close()
	}
}

// Close lets go of everything.
func (s *Set) Close() {
	s.unpin()
	s.docker.close()
	s.HideWorkingFolder()
	for _, r := range s.reviewed {
		r.close()
	}
	for _, c := range s.capped {
		c.close()
	}
	if s.layers.disk != nil {
		discardDisk(s.layers.disk)
	}
}
