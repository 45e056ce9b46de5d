package main

import (
	"errors"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/bellglass/bellglass/internal/wire/inside"
)

// The descriptors that the supervisor gets.
const (
	listenerFD  = 3
	firstPeerFD = 4
)

// oneThread keeps our own processes from taking much of the process limit.
const oneThread = "GOMAXPROCS=1"

// beFirst never returns. With SIGCHLD ignored the kernel reaps orphans, and with
// the rest ignored a stray pkill does not end the sandbox. Nothing here needs a
// new thread, which a sandbox at its process limit could not give. All that might
// is left to the supervisor, whose crash ends no sandbox.
func beFirst() {
	signal.Ignore()
	// Under a profile that denies sockets, there are no background jobs.
	if listener, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0); err == nil {
		if err = syscall.Bind(listener, address); err == nil {
			err = syscall.Listen(listener, syscall.SOMAXCONN)
		}
		for earlier := 0; err == nil || errors.Is(err, syscall.EINTR); {
			if err = superviseOnDemand(listener, earlier); err == nil {
				earlier++
			}
		}
		_ = syscall.Close(listener)
	}
	for {
		_ = syscall.Pause()
	}
}

// superviseOnDemand starts a supervisor for the next peer, and waits for its end.
// Jobs thus descend from the first process, and the end of no exec can end them.
func superviseOnDemand(listener, earlier int) error {
	peer, _, err := syscall.Accept4(listener, syscall.SOCK_CLOEXEC)
	if err != nil {
		return err
	}
	pid, err := syscall.ForkExec(inside.Init, []string{inside.Init, verbSupervise, strconv.Itoa(earlier)}, &syscall.ProcAttr{
		Dir: "/", Env: []string{oneThread}, Files: []uintptr{0, 1, 2, listenerFD: uintptr(listener), firstPeerFD: uintptr(peer)},
	})
	_ = syscall.Close(peer) // if nothing was started, that tells the peer
	for err == nil || errors.Is(err, syscall.EINTR) {
		_, err = syscall.Wait4(pid, nil, 0, nil)
	}
	return nil
}
