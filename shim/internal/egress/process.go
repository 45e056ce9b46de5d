package egress

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/time/rate"

	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/shim/internal/gateway"
	"github.com/bellglass/bellglass/shim/internal/netns"
	"github.com/bellglass/bellglass/shim/internal/reaper"
)

const (
	stopTimeout = 5 * time.Second
	// answerTimeout bounds a command, should the gateway be frozen or starved.
	answerTimeout = 3 * time.Second
	// Decisions a second, and how many seconds' worth may come at once.
	passRate, refusalRate = 2000, 200
	burstSeconds          = 10
)

// process is one life of a gateway.
type process struct {
	*reaper.Child
	control *net.UnixConn
	events  events
	// ports are those that it listens on. Gateway.changing guards them.
	ports            []uint16
	passes, refusals *rate.Limiter
	// open is the Gateway's. ended is closed when the last event has been read.
	open    context.Context
	ended   chan struct{}
	forsake func() bool

	// turn holds a token while a command waits for its mark, which makes the
	// reading hurry. wake cuts short a pause that has begun.
	turn, wake chan struct{}
	mark       atomic.Uint64
	answered   chan uint64
}

// launch starts a process, and waits until it is confined and serving.
func (g *Gateway) launch() (*process, error) {
	g.changing.Lock()
	defer g.changing.Unlock()
	settings := g.settings
	p := &process{
		ports: portsOf(settings.Policy.Allow), open: g.open, ended: make(chan struct{}),
		passes: rate.NewLimiter(passRate, passRate*burstSeconds), refusals: rate.NewLimiter(refusalRate, refusalRate*burstSeconds),
		turn: make(chan struct{}, 1), wake: make(chan struct{}, 1), answered: make(chan uint64, 1),
	}
	settings.Listeners, settings.Names = len(p.ports), g.names
	sockets, err := g.network.openSockets(p.ports)
	if err == nil {
		err = p.spawn(g.options, sockets)
	}
	closeAll(sockets) // so that they end with the process
	if err != nil {
		return nil, err
	}
	p.events = newEvents(&batches{from: p.control, pause: p.pause})
	p.forsake = context.AfterFunc(g.open, func() {
		_ = p.control.CloseWrite()
		time.AfterFunc(stopTimeout, p.Kill)
	})
	if err := p.greet(g.options, settings); err != nil {
		p.end()
		return nil, err
	}
	g.outage.Store(nil)
	g.process.Store(p)
	return p, nil
}

func (p *process) spawn(o Options, sockets []*os.File) error {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "control"), os.NewFile(uintptr(pair[1]), "control")
	defer closeAll([]*os.File{ours, theirs})
	control, err := net.FileConn(ours)
	if err != nil {
		return err
	}
	p.control = control.(*net.UnixConn)

	// This very program, even if an upgrade has replaced its file.
	cmd := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{gateway.ProcessName}, Dir: o.Root,
		Env: []string{"GOMAXPROCS=2"}, ExtraFiles: slices.Concat([]*os.File{theirs}, sockets),
	}
	err = netns.OnOwnThread(func() error {
		if err := enterPodNetwork(o.Egress.PodNetwork); err != nil {
			return fmt.Errorf("enter the pod's network: %w", err)
		}
		exited, err := reaper.Start(cmd)
		if err == nil {
			p.Child = &reaper.Child{Pid: cmd.Process.Pid, Exited: exited}
			_ = cmd.Process.Release() // the reaper waits for it
		}
		return err
	})
	if err != nil {
		_ = p.control.Close()
	}
	return err
}

func enterPodNetwork(path string) error {
	if path == "" {
		return nil
	}
	namespace, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = namespace.Close() }()
	return unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET)
}

// greet tells the gateway its settings, without which it does nothing.
func (p *process) greet(o Options, settings gateway.Settings) error {
	if err := o.Confine(p.Pid); err != nil {
		return fmt.Errorf("put it under the sandbox's limits: %w", err)
	}
	stuck := time.AfterFunc(startTimeout, p.Kill)
	_ = json.NewEncoder(p.control).Encode(settings) // if it has ended, the read fails too
	switch first, ok := p.events.next(); {
	case !stuck.Stop():
		return errors.New("it did not answer")
	case !ok:
		return errors.New("it ended at once")
	case first.Error != "":
		return errors.New(safetext.Line(strings.ReplaceAll(first.Error, "\n", "; ")))
	}
	return nil
}

// end returns the process's status.
func (p *process) end() int {
	defer close(p.ended)
	p.forsake()
	p.Kill()
	_ = p.control.Close()
	return (<-p.Exited).Code()
}

// pace slows a flood of decisions, whose writing no limit of the sandbox's
// covers, and drops none: the gateway waits for us.
func (p *process) pace(e gateway.Event) {
	limiter := p.refusals
	if e.Verdict == wire.Allowed || e.Repeat || e.Named != nil {
		limiter = p.passes
	}
	if len(p.turn) == 0 {
		p.pause(limiter.Reserve().Delay())
	}
}

func (p *process) pause(d time.Duration) {
	if d > 0 && len(p.turn) == 0 {
		select {
		case <-time.After(d):
		case <-p.wake:
		case <-p.open.Done():
		}
	}
}

// ask reports whether a command has taken effect, and all earlier events have
// been read. The listener may be nil.
func (p *process) ask(command gateway.Command, listener *os.File) bool {
	ctx, cancel := context.WithTimeout(context.Background(), answerTimeout)
	defer cancel()
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return false
	}
	select {
	case p.wake <- struct{}{}:
	default:
	}
	command.Mark, command.Listen = p.mark.Add(1), listener != nil
	deadline, _ := ctx.Deadline()
	if errors.Is(p.send(command, listener, deadline), os.ErrDeadlineExceeded) {
		p.Kill() // it may have half a command
	}
	for {
		select {
		case mark := <-p.answered:
			if mark == command.Mark {
				return true
			}
		case <-p.ended:
			return false
		case <-ctx.Done():
			return false
		}
	}
}

func (p *process) send(command gateway.Command, listener *os.File, deadline time.Time) error {
	text, err := json.Marshal(command)
	if err != nil {
		return err
	}
	var rights []byte
	if listener != nil {
		rights = unix.UnixRights(int(listener.Fd()))
	}
	_ = p.control.SetWriteDeadline(deadline) // fails only where the write does
	n, _, err := p.control.WriteMsgUnix(text, rights, nil)
	if err == nil && n < len(text) {
		_, err = p.control.Write(text[n:])
	}
	return err
}

// reached tells ask of a mark, in place of any that nobody waited for.
func (p *process) reached(mark uint64) {
	select {
	case <-p.answered:
	default:
	}
	p.answered <- mark
}
