package shim

import (
	"os"
	"time"

	"github.com/containerd/log"
	"golang.org/x/sys/unix"
)

const (
	// listenerFD is where the handshake passes the socket.
	listenerFD = 3
	// logFifo, in the bundle, is read by containerd.
	logFifo = "log"
)

// settleIn opens the log, and sees to it that the shim leaves if containerd
// gives up on it, as it does when the disk is full or a request is cancelled.
// The only sign of that is the removal of the bundle. claimed is closed by the
// first create.
func settleIn(debug bool, claimed <-chan struct{}) {
	leave := leaver()
	if openLog(debug) != nil {
		leave()
	}
	go func() {
		for {
			select {
			case <-claimed:
				return
			case <-time.After(time.Second):
			}
			if _, err := os.Lstat(logFifo); err != nil {
				leave()
			}
		}
	}()
}

// leaver returns a function that removes the shim's socket and exits.
func leaver() func() {
	var path string
	name, _ := unix.Getsockname(listenerFD)
	if address, ok := name.(*unix.SockaddrUnix); ok {
		path = address.Name
	}
	removeSocket := socketRemover(path)
	return func() {
		removeSocket()
		os.Exit(1)
	}
}

// openLog never waits for containerd: lines that it does not read are lost.
func openLog(debug bool) error {
	_ = log.SetFormat(log.TextFormat) // fails only on an unknown format
	if debug {
		log.L.Logger.SetLevel(log.DebugLevel)
	}
	fifo, err := unix.Open(logFifo, unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fifo) }()
	return unix.Dup3(fifo, unix.Stderr, 0)
}
