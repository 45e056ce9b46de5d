// Package ports serves a sandbox's TCP ports on the host, or in an engine's
// network. The shim accepts each connection, and makes another over a link that
// only it can dial through. No part of that runs inside the sandbox, or waits on
// gVisor's control socket.
package ports

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/spec"
)

const (
	// maxConnections is for all of a sandbox's ports. Others wait in the kernel's queue.
	maxConnections = 512
	// patience is how long a server may leave a connection unanswered.
	patience = 30 * time.Second
	// acceptPause lets a shortage of descriptors pass.
	acceptPause = 100 * time.Millisecond
)

// Publisher holds a sandbox's ports.
type Publisher struct {
	entrances []*entrance
	link      *link
	dial      func(ctx context.Context, port uint16, prepare func(fd int) error) (*net.TCPConn, error)
	// slots has an entry for each open connection, and wide for each with wide buffers.
	slots, wide chan struct{}
	// open ends when Close begins.
	open    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup
}

// An entrance leads to a port inside.
type entrance struct {
	listener *net.TCPListener
	inside   uint16
	// probed ones listen only while the server does.
	probed bool
	// doubted asks for a knock, and reopened tells that it listens again.
	doubted, reopened chan struct{}
}

// Publish takes the ports, and adds the link to the network namespace at
// a path, or with none to a new one. On an error nothing is left.
func Publish(ports []profiles.Port, ingress spec.Ingress, namespace string) (_ *Publisher, err error) {
	if err := checkNetwork(); err != nil && len(ports) > 0 {
		return nil, err
	}
	p, err := listenOn(ports, maxConnections)
	if err != nil {
		return nil, err
	}
	if err = p.listenIn(ingress); err == nil {
		p.link, err = newLink(p.open, namespace)
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	p.dial = p.link.dial
	return p, nil
}

func listenOn(ports []profiles.Port, connections int) (*Publisher, error) {
	p := &Publisher{slots: make(chan struct{}, connections), wide: make(chan struct{}, maxWide)}
	p.open, p.end = context.WithCancel(context.Background())
	for _, port := range ports {
		listener, err := listen(port.Host)
		if err == nil {
			err = p.add(listener, port.Inside, false)
		}
		if err != nil {
			p.Close()
			return nil, err
		}
	}
	return p, nil
}

func (p *Publisher) add(listener *net.TCPListener, inside uint16, probed bool) error {
	e := &entrance{listener, inside, probed, make(chan struct{}, 1), make(chan struct{}, 1)}
	p.entrances = append(p.entrances, e)
	return e.setListening(!probed)
}

// Namespace is the path of the network namespace that the sandbox must join.
func (p *Publisher) Namespace() string {
	return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), p.link.sandbox.Fd())
}

// Serve begins to carry connections, and calls used for all that passes.
func (p *Publisher) Serve(used func()) {
	for _, e := range p.entrances {
		p.workers.Go(func() { p.accept(e, used) })
		if e.probed {
			p.workers.Go(func() { p.follow(e) })
		}
	}
}

func (p *Publisher) accept(e *entrance, used func()) {
	for p.open.Err() == nil {
		client, err := e.listener.AcceptTCP()
		if err != nil {
			var retry <-chan time.Time
			if !errors.Is(err, unix.EINVAL) { // which means that it does not listen
				retry = time.After(acceptPause)
			}
			select {
			case <-retry:
			case <-e.reopened:
			case <-p.open.Done():
			}
			continue
		}
		// Any end but a complete one, the shim's death included, is to be a reset.
		_ = client.SetLinger(0)
		if !p.takeSlot(e) {
			_ = client.Close()
			return
		}
		p.workers.Go(func() {
			p.connect(client, e, used)
			<-p.slots
		})
	}
}

// takeSlot waits for one, and gives the connections that queue meanwhile narrow buffers.
func (p *Publisher) takeSlot(e *entrance) bool {
	if len(p.slots) == cap(p.slots) {
		resize(e.listener, narrowBuffer)
		defer resize(e.listener, wideBuffer)
	}
	select {
	case p.slots <- struct{}{}:
		return true
	case <-p.open.Done():
		return false
	}
}

func (p *Publisher) connect(client *net.TCPConn, e *entrance, used func()) {
	outer, prepare := &side{TCPConn: client}, asTuned
	select {
	case p.wide <- struct{}{}:
		defer func() { <-p.wide }()
		outer.wide = true
	default:
		resize(client, narrowBuffer)
		prepare = narrow
	}
	ctx, cancel := context.WithTimeout(p.open, patience)
	server, err := p.dial(ctx, e.inside, prepare)
	if cancel(); err != nil {
		nudge(e.doubted)
		_ = client.Close()
		return
	}
	_ = server.SetLinger(0)
	used()
	relay(p.open, outer, &side{TCPConn: server, wide: outer.wide}, used)
}

// Close frees the host's ports at once, and gives clients a moment to read what
// the sandbox has sent. It can be called again.
func (p *Publisher) Close() {
	p.end()
	for _, e := range p.entrances {
		_ = e.listener.Close()
	}
	p.workers.Wait()
}
