// Package egress gives a sandbox its way out: it makes the network that leads
// only to the gateway, and runs and watches the gateway's process.
package egress

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/time/rate"

	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/shim/internal/gateway"
	"github.com/bellglass/bellglass/shim/internal/netns"
	"github.com/bellglass/bellglass/shim/internal/reaper"
	"github.com/bellglass/bellglass/spec"
)

const (
	// startTimeout allows for a start under the sandbox's CPU limit.
	startTimeout = time.Minute
	stopTimeout  = 5 * time.Second
	// refreshEvery is how often the host's resolver settings are copied again: a
	// laptop changes networks while a sandbox runs.
	refreshEvery = 5 * time.Second
	// Decisions a second, and how many seconds' worth may come at once.
	passRate, refusalRate = 2000, 200
	burstSeconds          = 10
)

// Options describe one sandbox's egress.
type Options struct {
	Egress *spec.Egress
	Config *profiles.EgressConfig
	// Root is a folder to make, which becomes the gateway's filesystem.
	Root string
	// Confine puts the gateway's process under the sandbox's limits.
	Confine func(pid int) error
	// Record gets every decision, and ends the gateway by an error. Died gets the
	// reason for any end but Close. Both are called from one goroutine.
	Record func(gateway.Decision) error
	Died   func(reason string)
}

// Gateway is a running gateway and its network.
type Gateway struct {
	// Authority is the certificate, in PEM, that the sandbox must trust, if any.
	Authority []byte

	options Options
	network *network
	control *net.UnixConn
	process *reaper.Child
	// ready gets the outcome of the start. ended is closed when the last
	// decision has been recorded, and closing when Close begins.
	ready    chan error
	ended    chan struct{}
	closing  chan struct{}
	closed   sync.Once
	watchers sync.WaitGroup
}

// Start makes the network and launches the gateway, which Ready waits for. On
// an error nothing is left but Root.
func Start(o Options) (_ *Gateway, err error) {
	g := &Gateway{options: o, ready: make(chan error, 1), ended: make(chan struct{}), closing: make(chan struct{})}
	var settings gateway.Settings
	if settings, g.Authority, err = o.settings(); err != nil {
		return nil, err
	}
	if err := o.writeRoot(); err != nil {
		return nil, err
	}
	if g.network, err = newNetwork(o.ports(), o.maxConnections()); err != nil {
		return nil, err
	}
	if err := g.launch(); err != nil {
		g.network.close()
		return nil, fmt.Errorf("start the gateway: %w", err)
	}
	g.watchers.Go(func() { g.supervise(settings) })
	if o.Egress.PodNetwork == "" {
		g.watchers.Go(g.followResolver)
	}
	return g, nil
}

// Namespace is the path of the network namespace that the sandbox must join.
func (g *Gateway) Namespace() string {
	return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), g.network.sandbox.Fd())
}

func (g *Gateway) launch() error {
	defer g.network.closeSockets()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "control"), os.NewFile(uintptr(pair[1]), "control")
	defer func() { _, _ = ours.Close(), theirs.Close() }()
	control, err := net.FileConn(ours)
	if err != nil {
		return err
	}
	g.control = control.(*net.UnixConn)

	// This very program, even if an upgrade has replaced its file.
	cmd := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{gateway.ProcessName}, Dir: g.options.Root,
		Env: []string{"GOMAXPROCS=2"}, ExtraFiles: append([]*os.File{theirs}, g.network.sockets...),
	}
	err = netns.OnOwnThread(func() error {
		if err := enterPodNetwork(g.options.Egress.PodNetwork); err != nil {
			return fmt.Errorf("enter the pod's network: %w", err)
		}
		exited, err := reaper.Start(cmd)
		if err == nil {
			g.process = &reaper.Child{Pid: cmd.Process.Pid, Exited: exited}
			_ = cmd.Process.Release() // the reaper waits for it
		}
		return err
	})
	if err != nil {
		_ = g.control.Close()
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

// supervise lasts as long as the process.
func (g *Gateway) supervise(settings gateway.Settings) {
	defer close(g.ended)
	from := newEvents(&batches{from: g.control, hurry: g.closing})
	err := g.greet(settings, from)
	var unrecorded error
	if g.ready <- err; err == nil {
		unrecorded = g.record(from)
	}
	g.process.Kill()
	const outcome = "; the sandbox has no network any more"
	switch exit := <-g.process.Exited; {
	case err != nil || g.isClosing():
	case unrecorded != nil:
		g.options.Died(unrecorded.Error() + outcome)
	default:
		g.options.Died(fmt.Sprint("the gateway ended with status ", exit.Code(), outcome))
	}
}

// greet tells the gateway its settings, without which it does nothing.
func (g *Gateway) greet(settings gateway.Settings, from events) error {
	if err := g.options.Confine(g.process.Pid); err != nil {
		return fmt.Errorf("put it under the sandbox's limits: %w", err)
	}
	_ = json.NewEncoder(g.control).Encode(settings) // if it has ended, the read fails too
	first, ok := from.next()
	if !ok {
		return errors.New("it ended at once")
	}
	if first.Error != "" {
		return errors.New(safetext.Line(strings.ReplaceAll(first.Error, "\n", "; ")))
	}
	return nil
}

// record slows a flood of decisions, whose writing no limit of the sandbox's
// covers, and drops none: the gateway waits for us. It ends the gateway at the
// first that cannot be recorded.
func (g *Gateway) record(from events) (failure error) {
	passes, refusals := rate.NewLimiter(passRate, passRate*burstSeconds), rate.NewLimiter(refusalRate, refusalRate*burstSeconds)
	from.forEachDecision(g.options.maxConnections(), func(d gateway.Decision) {
		if err := g.options.Record(d); err != nil && failure == nil {
			failure = err
			g.process.Kill()
		}
		pace := refusals
		if d.Verdict == wire.Allowed {
			pace = passes
		}
		sleep(pace.Reserve().Delay(), g.closing)
	})
	return failure
}

func (g *Gateway) isClosing() bool {
	select {
	case <-g.closing:
		return true
	default:
		return false
	}
}

func (g *Gateway) followResolver() {
	ticker := time.NewTicker(refreshEvery)
	defer ticker.Stop()
	for {
		select {
		case <-g.ended:
			return
		case <-ticker.C:
			_ = g.options.writeRoot() // the last good copy stays
		}
	}
}

// Ready waits until the gateway is confined and serving. It can be called once.
func (g *Gateway) Ready() (err error) {
	select {
	case err = <-g.ready:
	case <-time.After(startTimeout):
		err = errors.New("it did not answer")
	}
	if err != nil {
		return fmt.Errorf("start the gateway: %w", err)
	}
	return nil
}

// Close ends the gateway, records its open connections, and lets go of the
// network. It can be called again.
func (g *Gateway) Close() {
	g.closed.Do(func() {
		close(g.closing)
		_ = g.control.CloseWrite()
		stuck := time.AfterFunc(stopTimeout, g.process.Kill)
		defer stuck.Stop()
		g.watchers.Wait()
		_ = g.control.Close()
		g.network.close()
	})
}
