package envd

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"
)

// What one sandbox may have at once. A call that is past one of these is refused.
const (
	maxAttached = 64
	maxWatches  = 16
	// maxMessage bounds a request's JSON, and maxHeld that of all requests together.
	maxMessage = 4 << 20
	maxHeld    = 4 * maxMessage
)

// A call that is past one of these waits for its turn, since the SDKs send many files at once.
const (
	maxFileCalls = 8
	maxTransfers = 16
	maxListings  = 4
)

// maxSilence is how long a request's body may stall.
const maxSilence = time.Minute

// gate has a place for each that may pass at once.
type gate chan struct{}

type middleware func(http.Handler) http.Handler

func ungated(next http.Handler) http.Handler { return next }

// enter does not wait. Unless it fails, leave must follow.
func (g gate) enter(what string) error {
	select {
	case g <- struct{}{}:
		return nil
	default:
		return connect.NewError(connect.CodeResourceExhausted, fmt.Errorf("the sandbox has %d %s already", cap(g), what))
	}
}

func (g gate) leave() { <-g }

func (g gate) refuse(what string) middleware {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if err := g.enter(what); err != nil {
				writeError(w, r, err)
				return
			}
			defer g.leave()
			next.ServeHTTP(w, r)
		})
	}
}

func (g gate) queue(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case g <- struct{}{}:
			defer g.leave()
			next.ServeHTTP(w, r)
		case <-r.Context().Done():
			writeError(w, r, errClosed)
		}
	})
}

// livelyBody fails a caller who stops sending, however long the whole takes.
type livelyBody struct {
	io.ReadCloser
	ctx        context.Context
	connection *http.ResponseController
}

func (b *livelyBody) Read(p []byte) (int, error) {
	if err := b.ctx.Err(); err != nil {
		return 0, err
	}
	_ = b.connection.SetReadDeadline(time.Now().Add(maxSilence)) // the read tells of a closed connection
	n, err := b.ReadCloser.Read(p)
	if err == nil || err == io.EOF {
		_ = b.connection.SetReadDeadline(time.Time{})
	}
	return n, err
}

// heldBody counts a message, which stays in memory while it is served.
type heldBody struct {
	io.ReadCloser
	all *atomic.Int64
	own int64
}

func (b *heldBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.own += int64(n)
	switch all := b.all.Add(int64(n)); {
	case b.own > maxMessage:
		return 0, errMessageTooLarge()
	case all > maxHeld && b.own > 1<<10: // so that a signal still gets through
		return 0, connect.NewError(connect.CodeResourceExhausted, fmt.Errorf("the sandbox has %d MiB of requests under way already", maxHeld>>20))
	}
	return n, err
}

func errMessageTooLarge() error {
	return connect.NewError(connect.CodeInvalidArgument, fmt.Errorf("the request is larger than %d MiB (hint: send input in pieces, or write a file)", maxMessage>>20))
}
