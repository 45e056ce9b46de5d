package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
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
	control, err := adopt(controlFD, net.FileConn)
	if err != nil {
		os.Exit(1)
	}
	var writing sync.Mutex
	events := json.NewEncoder(control)
	report := func(e Event) {
		e.At = time.Now()
		writing.Lock()
		defer writing.Unlock()
		if events.Encode(e) != nil {
			os.Exit(1) // nothing passes unrecorded
		}
	}
	from := newCommands(control.(*net.UnixConn))
	g, sockets, err := prepare(from, report)
	if err != nil {
		report(Event{Error: err.Error()})
		os.Exit(1)
	}
	report(Event{})

	ctx, stop := context.WithCancel(context.Background())
	for _, listener := range sockets.listeners {
		g.listen(ctx, listener)
	}
	g.run(ctx, sockets.dns, func() { g.answerLookups(sockets.dns) })
	g.run(ctx, sockets.attempts, g.watchAttempts)
	g.obey(ctx, from)
	for end := time.Now().Add(drainTime); len(g.connections.holders()) > 0 && time.Now().Before(end); {
		time.Sleep(time.Millisecond)
	}
	g.catchUp()
	stop()
	g.running.Wait() // until every connection has been reported
	os.Exit(0)
}

// sockets are those that face the sandbox.
type sockets struct {
	dns       net.PacketConn
	attempts  *os.File
	listeners []net.Listener
}

func prepare(from *commands, report func(Event)) (*gateway, sockets, error) {
	var settings Settings
	if err := from.decoder.Decode(&settings); err != nil {
		return nil, sockets{}, errors.New("cannot read its settings") // the cause might quote a secret
	}
	inherited, err := inherit(settings.Listeners)
	if err != nil {
		return nil, inherited, fmt.Errorf("take over the sockets: %w", err)
	}
	g, err := newGateway(settings, report)
	if err == nil {
		g.attempts.packets, err = inherited.attempts.SyscallConn()
	}
	if err != nil {
		return nil, inherited, err
	}
	_ = os.WriteFile("/proc/self/comm", []byte(ProcessName), 0) // only for ps
	if err := confine(settings.ID); err != nil {
		return nil, inherited, fmt.Errorf("give up root: %w", err)
	}
	if err := installFilter(); err != nil {
		return nil, inherited, fmt.Errorf("install its seccomp filter: %w", err)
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
