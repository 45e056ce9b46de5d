package e2b

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// maxDialed bounds the connections to all of a sandbox's ports, since each is a process there.
	maxDialed = 64
	// dialPatience is how long a request waits for one of them to end.
	dialPatience = 5 * time.Second
	maxIdle      = 8
	// idleDialed is shorter than most servers keep a connection, so that none is closed as it is used.
	idleDialed = 4 * time.Second
)

// newTransport reaches the ports of the sandbox, and nothing else, until session ends.
func (b *box) newTransport(session context.Context) *http.Transport {
	places := make(chan struct{}, maxDialed)
	return &http.Transport{
		MaxIdleConns: maxIdle, MaxIdleConnsPerHost: maxIdle, IdleConnTimeout: idleDialed, MaxConnsPerHost: maxDialed,
		DisableCompression: true, MaxResponseHeaderBytes: maxHeaderBytes,
		DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
			select {
			case places <- struct{}{}:
			case <-time.After(dialPatience):
				return nil, problemf(http.StatusTooManyRequests, "the sandbox's ports have %d connections open, which is the limit", maxDialed)
			}
			open, closed := context.WithCancel(session)
			context.AfterFunc(open, func() { <-places })
			port, _ := strconv.Atoi(strings.TrimPrefix(address, "localhost:")) // forward wrote it
			conn, err := b.client.Dial(open, b.id, port)
			if err != nil {
				closed()
				return nil, err
			}
			context.AfterFunc(open, func() { _ = conn.Close() })
			return countedConn{conn, closed}, nil
		},
	}
}

type countedConn struct {
	net.Conn
	closed func()
}

func (c countedConn) Close() error {
	c.closed()
	return c.Conn.Close()
}

// forward carries a request, or a WebSocket, to the workload's own server.
func (b *box) forward(w http.ResponseWriter, r *http.Request, to target, ports *http.Transport) {
	port := strconv.Itoa(to.port)
	inner := strings.ReplaceAll(cmp.Or(b.snapshot().Network.MaskRequestHost, "localhost:${PORT}"), "${PORT}", port)
	clear(w.Header()) // an early answer, such as 103, would clear it too
	// A server may answer while it still reads.
	_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/2 always is
	proxy := httputil.ReverseProxy{
		Transport: ports, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.Host, p.Out.URL.RawQuery, p.Out.Host = "http", "localhost:"+port, p.In.URL.RawQuery, inner
			b.withhold(p.Out.Header, to, inner)
		},
		ModifyResponse: func(answer *http.Response) error {
			// Only a name from getHost gives a page an origin of its own.
			if to.domain == "" {
				disarm(answer.Header)
			}
			if b.hasKey(r) && slices.ContainsFunc(answer.Header["Location"], func(next string) bool { return leadsAway(next, inner) }) {
				return errRedirect
			}
			confine(answer.Header, r, inner)
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			if p := problemOf(err); p.Code != http.StatusTooManyRequests {
				err = problemf(http.StatusBadGateway, "%.500s", p.Message)
			}
			disarm(w.Header())
			fail(w, r, err)
		},
	}
	proxy.ServeHTTP(w, r)
}

// withhold takes the key and the tokens out of a request. A header of the same
// name with another value is the workload's own, and stays.
func (b *box) withhold(header http.Header, to target, inner string) {
	for _, name := range []string{"Origin", "Referer"} {
		if page, err := url.Parse(header.Get(name)); err == nil {
			if from := portHost.FindStringSubmatch(strings.ToLower(page.Host)); from != nil && from[2] == to.id {
				if page.Scheme, page.Host = "http", "localhost:"+from[1]; from[1] == strconv.Itoa(to.port) {
					page.Host = inner
				}
				header.Set(name, page.String())
			} else if from != nil {
				header.Del(name) // it holds another sandbox's token
			}
		}
	}
	secrets := []string{string(b.key), b.tokens.access, b.tokens.traffic, b.tokens.host}
	for name, values := range header {
		all := strings.Join(values, " ")
		if strings.HasPrefix(name, "E2b-") || slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(all, secret) }) {
			delete(header, name)
		}
	}
}

var errRedirect = errors.New("the sandbox redirects to another host, where a client would take the key along: send the sandbox's trafficAccessToken instead")

// leadsAway also suspects what clients read more freely than package url does.
func leadsAway(location, inner string) bool {
	next, err := url.Parse(location)
	return err != nil || strings.Contains(location, `\`) || next.Host != inner && (next.Scheme != "" || strings.HasPrefix(location, "//"))
}

// confine takes out of an answer what would act beyond the page that it is.
func confine(header http.Header, r *http.Request, inner string) {
	for _, name := range []string{"Alt-Svc", "Strict-Transport-Security", "Clear-Site-Data"} {
		header.Del(name)
	}
	for i, line := range header["Set-Cookie"] {
		parts := strings.Split(line, ";")
		attributes := slices.DeleteFunc(parts[1:], func(attribute string) bool {
			name, _, _ := strings.Cut(attribute, "=")
			return strings.EqualFold(strings.TrimSpace(name), "domain")
		})
		header["Set-Cookie"][i] = strings.Join(parts[:1+len(attributes)], ";")
	}
	if next, err := url.Parse(header.Get("Location")); err == nil && next.Host == inner {
		if next.Scheme, next.Host = "http", r.Host; r.TLS != nil {
			next.Scheme = "https"
		}
		header.Set("Location", next.String())
	}
}
