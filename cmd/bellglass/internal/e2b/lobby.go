package e2b

import (
	"container/list"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
)

// lobby bounds the server's connections. At the limit it closes the one that has
// gone longest without a request, so that those who only connect keep nobody out.
// It does not count a WebSocket, which maxDialed bounds.
type lobby struct {
	limit int

	mu sync.Mutex // guards the rest
	// open has each connection's place in waiting, or nil during a request.
	open    map[net.Conn]*list.Element
	waiting list.List
}

func newLobby(limit int) *lobby { return &lobby{limit: limit, open: map[net.Conn]*list.Element{}} }

// track is an http.Server's ConnState.
func (l *lobby) track(conn net.Conn, state http.ConnState) {
	// TLS's own Close may wait for the peer.
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.forget(conn) && state != http.StateNew {
		return
	}
	switch state {
	case http.StateActive:
		l.open[conn] = nil
	case http.StateNew, http.StateIdle:
		l.open[conn] = l.waiting.PushBack(conn)
	case http.StateHijacked, http.StateClosed:
	}
	if len(l.open) > l.limit { // so this one is new, and waits
		oldest := l.waiting.Front().Value.(net.Conn)
		l.forget(oldest)
		_ = oldest.Close()
	}
}

func (l *lobby) forget(conn net.Conn) (known bool) {
	place, known := l.open[conn]
	if place != nil {
		l.waiting.Remove(place)
	}
	delete(l.open, conn)
	return known
}
