package gateway

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bellglass/bellglass/internal/wire"
)

// dialogue carries a session in HTTP/1, over one connection to the server at a
// time. Each request is judged and goes on as it came, but for prepare's edits.
type dialogue struct {
	*session
	client    link
	encrypted bool
	requests  *bufio.Reader
	// These are set once a request has been allowed.
	toServer *bufio.Writer
	replies  *replies
	// release frees what the session holds for the connection to the server.
	release context.CancelFunc
	// inBody is set while a body is carried, and spent once that connection must
	// carry no further request.
	inBody, spent bool
}

func (s *session) serveHTTP1(client link, encrypted bool) {
	d := &dialogue{session: s, client: client, encrypted: encrypted, release: func() {}}
	d.requests = bufio.NewReader(readerFunc(d.readClient))
	var err error
	for err == nil {
		err = d.carryRequest()
	}
	_, refused := errors.AsType[*refusal](err)
	switch {
	case refused:
		d.refuseAndClose(err)
	case d.replies == nil:
		s.passEnd(client, err)
	default:
		_ = d.toServer.Flush() // if the server has gone, the replies tell
		s.passEnd(d.replies.server, err)
		<-d.replies.ended
	}
	s.flush()
}

type readerFunc func([]byte) (int, error)

func (read readerFunc) Read(p []byte) (int, error) { return read(p) }

// readClient sends what has gathered before it waits for more.
func (d *dialogue) readClient(p []byte) (int, error) {
	if d.toServer != nil && d.toServer.Flush() != nil {
		return 0, errUnheard
	}
	n, err := d.client.Read(p)
	if d.inBody && d.replies.begun.Load() {
		d.spent = true // the server has answered without this part
	}
	return n, err
}

// carryRequest returns what ends the client's side of the dialogue, if anything.
func (d *dialogue) carryRequest() error {
	h, err := readHead(d.requests)
	if err != nil && !errors.Is(err, errMalformed) {
		return err
	}
	// One request at a time, so that each reply is known to be its request's.
	followed := d.awaitReply()
	if err != nil {
		return err
	}
	// Once track is lost, the server may take a request for data, and its secret too.
	if _, inspected := d.gateway.Policy.Hosts[d.to.Host]; d.spent || inspected && !followed {
		if err := d.leaveServer(followed); err != nil {
			return err
		}
	}
	r := h.request()
	if err = d.admit(r); err == nil && d.replies == nil {
		err = d.reachServer()
	}
	if err != nil && followed && r.length == 0 && h.keepsAlive() {
		return d.answer(err, h.method != http.MethodHead, "")
	} else if err != nil {
		return err
	}
	d.prepare(h, r)
	d.replies.expect(h.method, r.webSocket)
	if h.writeTo(d.toServer) != nil {
		return errUnheard
	}
	d.spent, d.inBody = d.spends(r), true
	if r.length == chunked {
		err = d.carryChunks(r)
	} else {
		err = d.carryBytes(r.length)
	}
	d.inBody = false
	if err == nil && r.webSocket && !d.awaitReply() && d.replies.switched {
		return pump(d.toServer, d.requests)
	}
	return err
}

// awaitReply reports whether the client is known to be between replies.
func (d *dialogue) awaitReply() bool {
	if d.replies == nil {
		return true
	}
	_ = d.toServer.Flush() // if the server has gone, the replies tell
	return d.replies.await()
}

// prepare makes the edits that docs/egress.md lists.
func (d *dialogue) prepare(h *head, r request) {
	h.fields = slices.DeleteFunc(h.fields, func(f field) bool { return d.withholds(f.name) })
	h.fields.set("Host", d.authority(r))
	// After any other upgrade, such as to HTTP/2, requests would pass unread.
	stays := !r.webSocket && h.fields.values("Upgrade") != nil
	if stays {
		h.fields.drop("Upgrade")
	}
	// A server's front end removes the headers that Connection names.
	h.fields.dropOptions(func(option string) bool {
		return isFraming(option) || d.withholds(option) || stays && strings.EqualFold(option, "Upgrade")
	})
	if r.mayGoUnread() {
		h.fields.set("Connection", "close")
	}
	for name, value := range d.secrets(d.encrypted) {
		h.fields.set(name, value)
	}
}

func (d *dialogue) carryBytes(length int64) error {
	if length == 0 {
		return nil
	}
	body := &io.LimitedReader{R: d.requests, N: length}
	if err := pump(d.toServer, body); body.N > 0 || errors.Is(err, errUnheard) {
		return err
	}
	return nil
}

// carryChunks leaves out their extensions, on which servers disagree.
func (d *dialogue) carryChunks(r request) error {
	rules, inspected := d.gateway.Policy.Hosts[d.to.Host]
	for total := uint64(0); ; {
		line, err := (&lines{d.requests, smallBuffer}).next()
		if err != nil {
			return err
		}
		digits, _, _ := strings.Cut(line, ";")
		digits = strings.TrimRight(digits, " \t")
		size, err := strconv.ParseUint(digits, 16, 60)
		if err != nil || len(digits) > 16 {
			return errMalformed
		}
		if total += size; rules.MaxRequest > 0 && total > uint64(rules.MaxRequest) {
			return block(wire.EgressRequestSize, r.describe())
		}
		_, _ = d.toServer.WriteString(digits + "\r\n") // the next flush meets the error again
		if size == 0 {
			break
		}
		if err := d.carryBytes(int64(size)); err != nil {
			return err
		}
		if line, err := (&lines{d.requests, len("\r\n")}).next(); err != nil {
			return err
		} else if line != "" {
			return errMalformed
		}
		_, _ = d.toServer.WriteString("\r\n")
	}
	trailers, err := (&lines{d.requests, maxHeaders}).fields()
	if err == nil {
		// For a host with a table, they would be headers that no rule saw.
		_ = slices.DeleteFunc(trailers, func(f field) bool { return inspected || isFraming(f.name) }).writeTo(d.toServer)
	}
	return err
}

// answer replies to a request that goes no further.
func (d *dialogue) answer(cause error, withBody bool, moreHeaders string) error {
	status, text := d.refuseRequest(cause)
	reply := fmt.Sprintf("HTTP/1.1 %d %s\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: %d\r\n%s\r\n",
		status, http.StatusText(status), len(text)+1, moreHeaders)
	if withBody {
		reply += text + "\n"
	}
	_, err := io.WriteString(d.client, reply)
	return err
}

// refuseAndClose resets the server, which may have a part of the request.
func (d *dialogue) refuseAndClose(cause error) {
	if d.replies != nil && !d.replies.stop() {
		d.fail(cause) // an answer would land inside the server's
		return
	}
	if d.answer(cause, true, "Connection: close\r\n") == nil {
		// Many a client reads only once it has sent all.
		_ = d.client.CloseWrite()
		_ = d.SetReadDeadline(time.Now().Add(flushTimeout))
		_ = pump(io.Discard, d.session)
	}
}
