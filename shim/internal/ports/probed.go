package ports

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

// gVisor tells nobody when a server begins or ceases to listen, so the shim
// knocks: soon after each change, and then ever more rarely.
const (
	firstKnock  = 10 * time.Millisecond
	rarestKnock = 500 * time.Millisecond
)

// follow has an entrance listen only while the server does. Otherwise a TCP
// probe would pass as soon as the shim's own socket answered.
func (p *Publisher) follow(e *entrance) {
	for wait, listening := firstKnock, false; ; wait = min(wait+wait/4, rarestKnock) {
		select {
		case <-p.open.Done():
			return
		case <-time.After(wait):
		}
		err := p.knock(e.inside)
		// Silence changes nothing: the server is behind with its accepts, or held still.
		answered := err == nil || errors.Is(err, unix.ECONNREFUSED)
		if answered && listening != (err == nil) && e.setListening(!listening) == nil {
			wait, listening = firstKnock, !listening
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
	select {
	case e.reopened <- struct{}{}:
	default:
	}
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
