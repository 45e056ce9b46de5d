// Package egress gives a sandbox its way out: it makes the network that leads
// only to the gateway, and runs and watches the gateway's process.
package egress

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/shim/internal/gateway"
	"github.com/bellglass/bellglass/spec"
)

const (
	// startTimeout allows for a start under the sandbox's CPU limit.
	startTimeout = time.Minute
	// refreshEvery is how often the host's resolver settings and addresses are read
	// again: a laptop changes networks while a sandbox runs.
	refreshEvery = 5 * time.Second
	// A gateway that ends within steadyAfter waits twice as long for its next
	// start as for the last, up to longestPause.
	firstPause, longestPause = 100 * time.Millisecond, 10 * time.Second
	steadyAfter              = time.Minute
	// retryEvery is how often a log that failed is tried again.
	retryEvery = time.Second
)

// Options describe one sandbox's egress.
type Options struct {
	Egress *spec.Egress
	Config *profiles.EgressConfig
	// Earlier is that of the gateway which the sandbox's processes had when they were saved.
	Earlier Memory
	// Root is a folder to make, which becomes the gateway's filesystem.
	Root string
	// Confine puts the gateway's process under the sandbox's limits.
	Confine func(pid int) error
	// Record gets every decision. After an error nothing passes until it has taken
	// that one and all since. Lost gets those that it never took, and Warn the
	// reason for each interruption. All are called from one goroutine.
	Record func(gateway.Decision) error
	Lost   func(gateway.Decision)
	Warn   func(reason string)
}

// Gateway is a sandbox's network, and the gateway that is kept running on it.
type Gateway struct {
	// Authority is the certificate, in PEM, that the sandbox must trust, if any.
	Authority []byte

	options Options
	network *network
	blocked blockedHosts
	// ready gets the outcome of the first start. open ends when Close begins.
	ready    chan error
	open     context.Context
	close    context.CancelFunc
	closed   sync.Once
	watchers sync.WaitGroup
	// process is nil while outage says why there is none.
	process atomic.Pointer[process]
	outage  atomic.Pointer[string]
	// named shows names to others.
	named atomic.Pointer[[]gateway.Name]

	// These are supervise's own. names outlive a process, as clients' caches do.
	names      []gateway.Name
	unrecorded []gateway.Decision

	// changing guards settings, and is held until a process knows them.
	changing sync.Mutex
	settings gateway.Settings
}

// Start makes the network and launches the gateway, which Ready waits for. On
// an error nothing is left but Root.
func Start(o Options) (_ *Gateway, err error) {
	g := &Gateway{options: o, ready: make(chan error, 1)}
	if g.settings, g.Authority, err = o.settings(); err != nil {
		return nil, err
	}
	g.recall(o.Earlier)
	if err := o.writeRoot(); err != nil {
		return nil, err
	}
	if g.network, err = newNetwork(o.maxConnections()); err != nil {
		return nil, err
	}
	g.open, g.close = context.WithCancel(context.Background())
	g.watchers.Go(g.supervise)
	g.watchers.Go(g.followHost)
	return g, nil
}

// Namespace is the path of the network namespace that the sandbox must join. It
// stays the same when the gateway is started again.
func (g *Gateway) Namespace() string {
	return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), g.network.sandbox.Fd())
}

// supervise keeps a gateway running until Close, as long as its decisions can be recorded.
func (g *Gateway) supervise() {
	defer func() {
		for _, decision := range g.unrecorded {
			g.options.Lost(decision)
		}
	}()
	p, err := g.launch()
	if g.ready <- err; err != nil {
		return
	}
	for pause := time.Duration(0); ; pause = min(max(2*pause, firstPause), longestPause) {
		if began := time.Now(); err == nil {
			if err = g.attend(p); time.Since(began) > steadyAfter {
				pause = 0
			}
		}
		if g.open.Err() != nil {
			return
		}
		g.interrupted(err)
		if !g.sleep(pause) || !g.awaitLog() {
			return
		}
		if p, err = g.launch(); err != nil {
			err = fmt.Errorf("the gateway does not start: %w", err)
		}
	}
}

// attend records a process's decisions, and returns why it ended. It ends the
// process at the first that cannot be recorded.
func (g *Gateway) attend(p *process) (failure error) {
	p.events.forEach(g.options.maxConnections(), func(e gateway.Event) {
		if e.Verdict == wire.Blocked {
			g.blocked.add(e)
		}
		switch {
		case e.Mark != 0:
			p.reached(e.Mark)
			return
		case e.Named != nil && len(g.names) < gateway.MostNames:
			g.names = append(g.names, gateway.Name{Host: clipName(e.Named.Host), Entry: clipName(e.Named.Entry)})
			g.named.Store(new(g.names))
		case e.Named != nil || e.Repeat:
		case failure != nil:
			g.unrecorded = append(g.unrecorded, e.Decision)
		default:
			if failure = g.options.Record(e.Decision); failure != nil {
				p.Kill()
				g.unrecorded = append(g.unrecorded, e.Decision)
			}
		}
		p.pace(e)
	})
	g.process.Store(nil)
	return cmp.Or(failure, fmt.Errorf("the gateway ended with status %d", p.end()))
}

func (g *Gateway) interrupted(cause error) {
	reason := safetext.Line(cause.Error())
	g.outage.Store(&reason)
	detail := reason + "; the network is off from " + time.Now().UTC().Format(time.RFC3339) + " until the gateway has started again"
	g.options.Warn(reason + "; the sandbox has no network until the gateway can be started again")
	g.unrecorded = append(g.unrecorded, gateway.Decision{Verdict: wire.Failed, Rule: wire.EgressGateway, Detail: detail})
}

// awaitLog returns true when all decisions are on record, or false at Close.
func (g *Gateway) awaitLog() bool {
	for len(g.unrecorded) > 0 {
		err := g.options.Record(g.unrecorded[0])
		if err == nil {
			g.unrecorded = g.unrecorded[1:]
			continue
		}
		if g.outage.Store(new(safetext.Line(err.Error()))); !g.sleep(retryEvery) {
			return false
		}
	}
	return true
}

// sleep returns false at Close.
func (g *Gateway) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-g.open.Done():
	}
	return g.open.Err() == nil
}

func (g *Gateway) followHost() {
	for g.sleep(refreshEvery) {
		// After an error, the last good reading stays.
		if g.options.Egress.PodNetwork == "" {
			_ = g.options.writeRoot()
		}
		own, err := g.options.hostAddresses()
		g.changing.Lock()
		if err == nil && !slices.Equal(own, g.settings.HostAddresses) {
			g.settings.HostAddresses = own
			g.tell()
		}
		g.changing.Unlock()
	}
}

// Ready waits until the gateway is confined and serving. It can be called once.
func (g *Gateway) Ready() error {
	if err := <-g.ready; err != nil {
		return fmt.Errorf("start the gateway: %w", err)
	}
	return nil
}

// Close ends the gateway, records its open connections, and lets go of the
// network. It can be called again.
func (g *Gateway) Close() {
	g.closed.Do(func() {
		g.close()
		g.watchers.Wait()
		g.changing.Lock()
		defer g.changing.Unlock()
		g.network.close()
	})
}
