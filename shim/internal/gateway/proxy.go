package gateway

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/bellglass/bellglass/profiles"
)

const maxProxyReply = 16 << 10

// proxy is the administrator's, so its own address goes unchecked.
type proxy struct {
	profiles.Proxy
	url    *url.URL
	header http.Header
}

func newProxy(s Settings) (p *proxy, err error) {
	if s.Proxy.URL == "" {
		return nil, nil
	}
	p = &proxy{Proxy: s.Proxy, header: http.Header{"User-Agent": {"bellglass"}}}
	if file := p.CredentialsFile; file != "" {
		p.header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(s.Secrets[file])))
	}
	p.url, err = url.Parse(p.URL)
	return p, err
}

func (p *proxy) serves(to profiles.Destination) bool {
	return p != nil && !slices.ContainsFunc(p.Bypass, func(d profiles.Destination) bool { return d.Covers(to) })
}

// tunnel asks the proxy for a connection to address.
func (d *dialer) tunnel(ctx context.Context, address string) (link, error) {
	tcp, err := d.open(ctx, d.proxy.url.Host)
	if err != nil {
		return nil, failure("cannot reach the proxy: " + explain(err).(*refusal).detail)
	}
	keep := context.AfterFunc(ctx, func() { _ = tcp.Close() })
	conn := tcp
	if d.proxy.url.Scheme == "https" {
		conn = secure(tls.Client, tcp, &tls.Config{ServerName: d.proxy.url.Hostname(), RootCAs: d.roots()})
	}
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: d.proxy.header}
	var reply *http.Response
	if err = request.Write(conn); err == nil {
		reply, err = http.ReadResponse(bufio.NewReader(io.LimitReader(bytewise{conn}, maxProxyReply)), request)
	}
	switch {
	case !keep() || err != nil:
		err = failure("no valid answer from the proxy")
	case reply.StatusCode/100 != 2:
		err = failure(fmt.Sprint("the proxy answered ", reply.StatusCode))
	default:
		return conn, nil
	}
	_ = tcp.Close()
	return nil, err
}

// bytewise keeps a buffered reader from taking what follows the proxy's reply.
type bytewise struct{ io.Reader }

func (r bytewise) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(1, len(p))]) }
