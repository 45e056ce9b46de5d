// Package e2b serves the core of E2B's protocol over package sandbox, so that
// code written for E2B's SDKs runs on this machine. Its callers are not trusted.
package e2b

import (
	"cmp"
	"context"
	"crypto/tls"
	"log"
	"net"
	"net/http"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/bellglass/bellglass/sandbox"
)

const (
	maxConnections = 4096
	maxHeaderBytes = 64 << 10
	// readPatience is how long a caller may take over its headers, a body of JSON, or a list.
	readPatience = 30 * time.Second
	// idlePatience is longer than the SDKs keep a connection, so that none is closed as they use it.
	idlePatience = 10 * time.Minute
)

// server holds the sandboxes that callers have made.
type server struct {
	Config
	client  *sandbox.Client
	store   *store
	control http.Handler
	// calls limits the rate of the control plane. Each sandbox has a limit of its own.
	calls *rate.Limiter
	// booting has a place for each sandbox that may boot at once.
	booting chan struct{}
	// lists has a place for each list that is being answered.
	lists chan struct{}
	// spares offers the booted sandboxes of each image, and waiting counts them.
	spares  map[string]chan booted
	waiting atomic.Int32

	mu    sync.Mutex // guards the rest
	boxes map[string]*box
	// creating counts the creates under way.
	creating int
}

// Serve answers on config.Listen until ctx ends. The callers' sandboxes run on
// after that, and the next Serve with the same StateDir takes them over.
func Serve(ctx context.Context, client *sandbox.Client, config Config) error {
	if err := config.complete(); err != nil {
		return err
	}
	listener, secure, err := config.listen()
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	store, err := openStore(config.StateDir)
	if err != nil {
		return err
	}
	defer store.close()
	s := newServer(client, config, store)

	ctx, stop := context.WithCancel(ctx)
	var chores sync.WaitGroup
	defer s.release()
	defer chores.Wait()
	defer stop()
	if err := s.takeOver(ctx); err != nil {
		return err
	}
	if err := s.fillPools(ctx, &chores); err != nil {
		return err
	}
	chores.Go(func() { s.keepWatch(ctx) })
	return s.answer(ctx, listener, secure)
}

func newServer(client *sandbox.Client, config Config, store *store) *server {
	s := &server{
		Config: config, client: client, store: store, calls: config.newLimiter(),
		booting: make(chan struct{}, 2*runtime.NumCPU()), lists: make(chan struct{}, maxLists),
		spares: map[string]chan booted{}, boxes: map[string]*box{},
	}
	s.control = s.routes()
	return s
}

func (s *server) answer(ctx context.Context, listener net.Listener, secure *tls.Config) error {
	// With HTTP/2, a body that one sandbox leaves unread would hold up all else on its connection.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	// Any stranger can fail a handshake, and must not fill the log by that.
	seldom := rate.Sometimes{First: 10, Interval: time.Minute}
	complain := func(line string) { seldom.Do(func() { s.Log(line) }) }
	web := &http.Server{
		Handler: s, TLSConfig: secure, ReadHeaderTimeout: readPatience, IdleTimeout: idlePatience, MaxHeaderBytes: maxHeaderBytes,
		DisableGeneralOptionsHandler: true, Protocols: &protocols, ConnState: newLobby(maxConnections).track,
		ErrorLog: log.New(writerOf(complain), "", 0),
	}
	defer context.AfterFunc(ctx, func() { _ = web.Close() })()
	var err error
	if secure == nil {
		s.Ready("http://" + listener.Addr().String())
		err = web.Serve(listener)
	} else {
		s.Ready("https://" + listener.Addr().String())
		err = web.ServeTLS(listener, "", "")
	}
	if ctx.Err() != nil {
		return nil
	}
	return cmp.Or(err, web.Close())
}

// writerOf passes on the lines of a log.Logger.
type writerOf func(line string)

func (w writerOf) Write(line []byte) (int, error) {
	w(string(line[:len(line)-1]))
	return len(line), nil
}
