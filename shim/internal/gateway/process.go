package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// drainTime lets through what a program sent just before its sandbox ended.
const drainTime = 250 * time.Millisecond

// Main is the gateway's process. It starts as root, in the folder that is to be
// its whole filesystem, and reads nothing of the sandbox's until it is confined.
func Main() {
	control := os.NewFile(controlFD, "control")
	var writing sync.Mutex
	events := json.NewEncoder(control)
	report := func(e Event) {
		writing.Lock()
		defer writing.Unlock()
		if events.Encode(e) != nil {
			os.Exit(1) // nothing passes unrecorded
		}
	}
	g, sockets, err := prepare(control, report)
	if err != nil {
		report(Event{Error: err.Error()})
		os.Exit(1)
	}
	report(Event{})

	ctx, stop := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, control) // until the shim is done with us, or dead
		for end := time.Now().Add(drainTime); len(g.connections) > 0 && time.Now().Before(end); {
			time.Sleep(time.Millisecond)
		}
		stop()
	}()
	g.serve(ctx, sockets)
	os.Exit(0)
}

func prepare(control io.Reader, report func(Event)) (*gateway, sockets, error) {
	var settings Settings
	if err := json.NewDecoder(control).Decode(&settings); err != nil {
		return nil, sockets{}, errors.New("cannot read its settings") // the cause might quote a secret
	}
	inherited, err := inherit(settings.Listeners)
	if err != nil {
		return nil, inherited, fmt.Errorf("take over the sockets: %w", err)
	}
	g, err := newGateway(settings, report)
	if err != nil {
		return nil, inherited, err
	}
	_ = os.WriteFile("/proc/self/comm", []byte(ProcessName), 0) // only for ps
	if err := confine(settings.ID); err != nil {
		return nil, inherited, fmt.Errorf("give up root: %w", err)
	}
	return g, inherited, nil
}

func inherit(listeners int) (s sockets, err error) {
	if s.dns, err = adopt(dnsFD, net.FilePacketConn); err != nil {
		return s, err
	}
	if err := unix.SetNonblock(attemptsFD, true); err != nil {
		return s, err
	}
	s.attempts = os.NewFile(attemptsFD, "attempts")
	for i := range listeners {
		listener, err := adopt(firstListenerFD+i, net.FileListener)
		if err != nil {
			return s, err
		}
		s.listeners = append(s.listeners, listener)
	}
	return s, nil
}

func adopt[T any](fd int, convert func(*os.File) (T, error)) (T, error) {
	file := os.NewFile(uintptr(fd), "socket")
	defer func() { _ = file.Close() }() // convert has made a copy
	return convert(file)
}

// confine leaves the process no files, no capabilities and no way to gain any.
func confine(id int) error {
	if id == 0 {
		return errors.New("there is no other user to become")
	}
	onAllThreads := func(option, value uintptr) error {
		if _, _, errno := syscall.AllThreadsSyscall6(unix.SYS_PRCTL, option, value, 0, 0, 0, 0); errno != 0 {
			return errno
		}
		return nil
	}
	err := errors.Join(
		unix.Chroot("."),
		onAllThreads(unix.PR_SET_NO_NEW_PRIVS, 1),
		syscall.Setgroups(nil),
		syscall.Setresgid(id, id, id),
		syscall.Setresuid(id, id, id),
		// Other gateways have this uid too, and must not read our secrets.
		unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0),
	)
	if err != nil {
		return err
	}
	// Inherited securebits can make capabilities outlive the change of user.
	var held [2]unix.CapUserData
	if err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &held[0]); err != nil {
		return err
	}
	if held[0].Permitted|held[1].Permitted != 0 {
		return errors.New("its capabilities remain")
	}
	return nil
}
