package main

import (
	"errors"
	"os/signal"
	"syscall"
)

// address is abstract, so no cleaning of /tmp removes it.
var address = &syscall.SockaddrUnix{Name: "@bellglass-init"}

// The supervisor's argument, and the descriptors that it gets.
const (
	superviseArg = "supervise"
	listenerFD   = 3
	firstPeerFD  = 4
)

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
		for err == nil || errors.Is(err, syscall.EINTR) {
			err = superviseOnDemand(listener)
		}
		_ = syscall.Close(listener)
	}
	for {
		_ = syscall.Pause()
	}
}

// superviseOnDemand starts a supervisor for the next peer, and waits for its end.
// Jobs thus descend from the first process, and from no exec: a restore of
// gVisor's ends all that an exec has started.
func superviseOnDemand(listener int) error {
	peer, _, err := syscall.Accept4(listener, syscall.SOCK_CLOEXEC)
	if err != nil {
		return err
	}
	pid, err := syscall.ForkExec(self, []string{self, superviseArg}, &syscall.ProcAttr{
		Dir: "/", Env: []string{"GOMAXPROCS=1"}, Files: []uintptr{0, 1, 2, listenerFD: uintptr(listener), firstPeerFD: uintptr(peer)},
	})
	_ = syscall.Close(peer) // if nothing was started, that tells the peer
	for err == nil || errors.Is(err, syscall.EINTR) {
		_, err = syscall.Wait4(pid, nil, 0, nil)
	}
	return nil
}
