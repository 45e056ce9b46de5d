package ports

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// recheckEvery finds a server that has closed its socket and lives on, which
	// gVisor does not report. Each knock wakes the sandbox, so it is long.
	recheckEvery = 5 * time.Second
	// restPerPort bounds the knocks at a sandbox whose processes keep ending.
	restPerPort = 20 * time.Millisecond
)

// Recheck says that a server may have begun or ceased to listen.
func (p *Publisher) Recheck() {
	for _, e := range p.entrances {
		nudge(e.doubted)
	}
}

func nudge(waiter chan<- struct{}) {
	select {
	case waiter <- struct{}{}:
	default:
	}
}

// follow has an entrance listen only while the server does. Otherwise a TCP
// probe would pass as soon as the shim's own socket answered.
func (p *Publisher) follow(e *entrance) {
	for listening := false; ; {
		select {
		case <-p.open.Done():
			return
		case <-e.doubted:
		case <-time.After(recheckEvery):
		}
		err := p.knock(e.inside)
		// Silence changes nothing: the server is behind with its accepts, or held still.
		answered := err == nil || errors.Is(err, unix.ECONNREFUSED)
		if answered && listening != (err == nil) && e.setListening(!listening) == nil {
			listening = !listening
		}
		select {
		case <-p.open.Done():
		case <-time.After(restPerPort * time.Duration(len(p.entrances))):
		}
	}
}

func (p *Publisher) knock(port uint16) error {
	ctx, cancel := context.WithTimeout(p.open, attempt)
	defer cancel()
	conn, err := p.dial(ctx, port, holdLastAck)
	if err != nil {
		return err
	}
	return conn.Close()
}

// setListening keeps the socket either way, so its namespace is not entered again.
func (e *entrance) setListening(on bool) error {
	raw, err := e.listener.SyscallConn()
	if err != nil {
		return err
	}
	if !on {
		return control(raw, func(fd int) error { return unix.Shutdown(fd, unix.SHUT_RD) })
	}
	if err := control(raw, func(fd int) error { return unix.Listen(fd, backlog) }); err != nil {
		return err
	}
	nudge(e.reopened)
	return nil
}

// holdLastAck makes a connect leave its handshake unfinished, and the close
// reset it. So the server has nothing to accept, and never learns of a knock.
func holdLastAck(fd int) error {
	return errors.Join(
		unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_DEFER_ACCEPT, 1),
		unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1}),
	)
}
