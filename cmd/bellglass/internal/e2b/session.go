package e2b

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/e2b/envd"
)

const (
	// maxCalls bounds the requests that one sandbox has open.
	maxCalls = 512
	// farewell is how long a caller has to read the end of a session.
	farewell = time.Second
)

// session carries the requests to a sandbox from its create or resume until its pause or end.
type session struct {
	ctx   context.Context
	end   context.CancelFunc
	envd  *envd.Handler
	ports *http.Transport
	// open counts the requests, under the box's state, and calls waits for them.
	open  int
	calls sync.WaitGroup
}

func (b *box) openSession() {
	b.state.Lock()
	defer b.state.Unlock()
	b.session = &session{envd: envd.New(b.client, b.id, b.record.environment())}
	b.session.ctx, b.session.end = context.WithCancel(context.Background())
	b.session.ports = b.newTransport(b.session.ctx)
}

// closeSession returns when no request is left that could wake the sandbox.
func (b *box) closeSession() {
	b.state.Lock()
	closing := b.session
	b.session = nil
	b.state.Unlock()
	if closing != nil {
		closing.end()
		closing.envd.Close()
		closing.calls.Wait()
		closing.ports.CloseIdleConnections()
	}
}

// enter counts a request in, if the sandbox runs.
func (b *box) enter() (*session, error) {
	b.state.Lock()
	defer b.state.Unlock()
	switch {
	case b.session == nil:
		return nil, nil
	case b.session.open == maxCalls:
		return nil, problemf(http.StatusTooManyRequests, "the sandbox has %d requests open, which is the limit", maxCalls)
	}
	b.session.open++
	b.session.calls.Add(1)
	return b.session, nil
}

// awaitSession is enter after any change under way, and resumes a sandbox that asked for that.
func (b *box) awaitSession() (entered *session, err error) {
	if entered, err = b.enter(); entered != nil || err != nil {
		return entered, err
	}
	err = b.inTurn(func(ctx context.Context) (err error) {
		if r := b.snapshot(); r.Paused && (!r.AutoResume || r.FilesOnly) {
			return problemf(http.StatusBadGateway, "the sandbox is paused: connect to it first")
		} else if r.Paused {
			err = b.resume(ctx, max(r.Timeout, defaultTimeout), false)
		}
		if err == nil {
			entered, err = b.enter()
		}
		return err
	})
	return entered, err
}

// inSession gives serve a request that ends with the session, even if its caller has stalled.
func (b *box) inSession(w http.ResponseWriter, r *http.Request, serve func(*session, *http.Request)) error {
	entered, err := b.awaitSession()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	cut := make(chan struct{})
	spare := context.AfterFunc(entered.ctx, func() {
		defer close(cut)
		control, last := http.NewResponseController(w), time.Now().Add(farewell)
		_, _ = control.SetReadDeadline(last), control.SetWriteDeadline(last) // the connection may be gone
		cancel()
	})
	defer func() {
		if !spare() {
			<-cut
		}
		b.state.Lock()
		defer b.state.Unlock()
		entered.open--
		entered.calls.Done()
	}()
	serve(entered, r.WithContext(ctx))
	return nil
}
