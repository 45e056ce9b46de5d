package envd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"connectrpc.com/connect"
)

// jsonCodec lets plain structs stand for protobuf messages. Both SDKs speak only
// JSON, and generated types would be registered at each start of the CLI.
type jsonCodec string

func (c jsonCodec) Name() string                           { return string(c) }
func (jsonCodec) Marshal(message any) ([]byte, error)      { return json.Marshal(message) }
func (jsonCodec) Unmarshal(text []byte, message any) error { return json.Unmarshal(text, message) }

func rpcOptions() connect.HandlerOption {
	return connect.WithHandlerOptions(
		connect.WithCodec(jsonCodec("json")), connect.WithCodec(jsonCodec("json; charset=utf-8")),
		connect.WithCompression("gzip", nil, nil), connect.WithReadMaxBytes(maxMessage),
	)
}

type empty struct{}

func unary[Request, Response any](h *Handler, route string, serve func(context.Context, *Request) (*Response, error), gated middleware) {
	h.handleRPC(route, gated, func() http.Handler {
		return connect.NewUnaryHandlerSimple(route, func(ctx context.Context, request *Request) (*Response, error) {
			response, err := serve(ctx, request)
			if err != nil {
				return nil, coded(h.explain(ctx, err))
			}
			return response, nil
		}, rpcOptions())
	})
}

func stream[Request, Event any](h *Handler, route string, serve func(context.Context, *Request, *events[Event]) error, gated middleware) {
	h.handleRPC(route, gated, func() http.Handler {
		return connect.NewServerStreamHandler(route, func(ctx context.Context, request *connect.Request[Request], to *connect.ServerStream[Event]) error {
			seconds, _ := strconv.ParseUint(request.Header().Get("Keepalive-Ping-Interval"), 10, 16) // without one, it is 0
			if err := serve(ctx, request.Msg, &events[Event]{stream: to, interval: cmp.Or(time.Duration(seconds)*time.Second, time.Minute)}); err != nil {
				return coded(h.explain(ctx, err))
			}
			return nil
		}, rpcOptions())
	})
}

func (h *Handler) handleRPC(route string, gated middleware, build func() http.Handler) {
	handler := sync.OnceValue(build) // most sandboxes use few
	h.routes.Handle("POST "+route, gated(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name, _, _ := r.BasicAuth()
		err := checkUser(name)
		if !strings.Contains(r.Header.Get("Content-Type"), "json") {
			err = connect.NewError(connect.CodeUnimplemented, errors.New("bellglass speaks only the JSON form of this protocol"))
		} else if r.ContentLength > maxMessage {
			err = errMessageTooLarge()
		}
		if err != nil {
			writeError(w, r, err)
			return
		}
		body := &heldBody{ReadCloser: r.Body, all: &h.held}
		defer func() { h.held.Add(-body.own) }()
		r.Body = body
		handler().ServeHTTP(w, r)
	})))
}

// plain serves a route that is no RPC. serve returns an error only if it has written nothing.
func (h *Handler) plain(serve func(http.ResponseWriter, *http.Request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		err := checkUser(r.URL.Query().Get("username"))
		if err == nil {
			err = serve(w, r)
		}
		if err != nil {
			writeError(w, r, h.explain(r.Context(), err))
		}
	})
}

// events is a stream to the caller. A send waits for the caller to read.
type events[Event any] struct {
	interval time.Duration

	mu     sync.Mutex // held for a send
	stream *connect.ServerStream[Event]
}

func (e *events[Event]) send(event Event) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.stream.Send(&event)
}

// keepAlive sends ping now and then until stop, so that no proxy takes the stream for dead.
func (e *events[Event]) keepAlive(ping Event) (stop func()) {
	stopped := make(chan struct{})
	var pinging sync.WaitGroup
	pinging.Go(func() {
		for ticks := time.Tick(e.interval); ; {
			select {
			case <-ticks:
				_ = e.send(ping) // the request's context tells of a caller who has left
			case <-stopped:
				return
			}
		}
	})
	return func() {
		close(stopped)
		pinging.Wait()
	}
}
