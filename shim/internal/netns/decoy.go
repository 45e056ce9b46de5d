package netns

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Decoy is a thread that does nothing, in a network namespace of its own. An
// engine that takes its ID for a container's process attaches networks there.
type Decoy struct {
	ID      int
	release chan struct{}
}

// NewDecoy starts one. Close must follow.
func NewDecoy() (*Decoy, error) {
	d, ready := &Decoy{release: make(chan struct{})}, make(chan error, 1)
	go OnOwnThread(func() error { //nolint:errcheck // ready has it
		// A container that is told to join this one's IPC or hostname must not get the host's.
		err := unix.Unshare(unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS)
		d.ID = unix.Gettid()
		if ready <- err; err == nil {
			<-d.release
		}
		return nil
	})
	if err := <-ready; err != nil {
		return nil, fmt.Errorf("make a network namespace: %w", err)
	}
	return d, nil
}

// Path names its network namespace.
func (d *Decoy) Path() string { return fmt.Sprintf("/proc/%d/ns/net", d.ID) }

// Close ends the thread.
func (d *Decoy) Close() { close(d.release) }
