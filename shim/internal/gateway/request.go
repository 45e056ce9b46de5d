package gateway

import (
	"cmp"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
)

var methodsWithBody = []string{http.MethodPost, http.MethodPut, http.MethodPatch}

// admit judges a request, and returns how to write it for the server.
func (e *exchange) admit(w http.ResponseWriter, r *http.Request) (func(*httputil.ProxyRequest), error) {
	port := strconv.Itoa(int(e.to.Port))
	// HTTP/1.0 may name no host, and is then given ours.
	authority := cmp.Or(r.Host, e.to.Host)
	host, claimed, hasPort := strings.Cut(authority, ":")
	if !sameHost(host, e.to.Host) || hasPort && claimed != port {
		return nil, block(wire.EgressHTTPHost, authority)
	}
	if r.Method == http.MethodConnect || r.URL.Opaque != "" || strings.ContainsAny(r.URL.RawQuery, " #") {
		return nil, block(wire.EgressProtocol, describe(r))
	}
	to := &url.URL{
		Scheme: e.scheme, Host: net.JoinHostPort(e.to.Host, port),
		Path: r.URL.Path, RawPath: r.URL.RawPath, RawQuery: r.URL.RawQuery, ForceQuery: r.URL.ForceQuery,
	}
	rules, inspected := e.gateway.Policy.Hosts[e.to.Host]
	if inspected {
		rule, err := applyRules(rules, r, to)
		if err != nil {
			return nil, err
		}
		if rules.MaxRequest > 0 {
			r.Body = http.MaxBytesReader(w, r.Body, int64(rules.MaxRequest))
		}
		e.gateway.report(Event{Decision: Decision{
			Host: e.to.Host, Port: e.to.Port, Verdict: wire.Allowed, Rule: cmp.Or(rule, e.to.entry), Detail: clip(describe(r)),
		}})
	}
	return func(p *httputil.ProxyRequest) {
		out := p.Out
		// A front end may not know the name in another spelling.
		out.URL, out.Host = to, e.to.Host+authority[len(host):]
		// A server that expects no body could take it for the next request.
		out.Close = out.ContentLength != 0 && !slices.Contains(methodsWithBody, out.Method)
		out.Header.Del("Expect") // answered on our side
		// After any other upgrade, such as to HTTP/2, requests would pass unread.
		if !isWebSocket(out) {
			out.Header.Del("Upgrade")
			out.Header.Del("Connection")
		}
		if inspected {
			out.Trailer = nil // they would be headers that no rule saw
			dropForwardingHeaders(out.Header)
		}
		for _, secret := range rules.Secrets {
			if out.Header.Del(secret.Header); e.scheme == "https" {
				out.Header.Set(secret.Header, secret.Prefix+e.gateway.Secrets[secret.File])
			}
		}
	}, nil
}

// applyRules returns the request rule that allows r, if the host has any, and
// then gives to the very path that it judged.
func applyRules(rules profiles.HostRules, r *http.Request, to *url.URL) (string, error) {
	// What follows an upgrade is no request body, and so has no size.
	if rules.MaxRequest > 0 && (r.ContentLength > int64(rules.MaxRequest) || isWebSocket(r)) {
		return "", block(wire.EgressRequestSize, describe(r))
	}
	// These ask the server to echo the request's headers.
	if len(rules.Secrets) > 0 && (strings.EqualFold(r.Method, http.MethodTrace) || strings.EqualFold(r.Method, "TRACK")) {
		return "", block(wire.EgressRequest, describe(r))
	}
	if name, found := findOverride(r); found && (rules.Requests != nil || len(rules.Secrets) > 0) {
		return "", block(wire.EgressRequest, describe(r)+" with "+name)
	}
	if rules.Requests == nil {
		return "", nil
	}
	path, ok := profiles.NormalizePath(cmp.Or(r.URL.EscapedPath(), "/"))
	i := slices.IndexFunc(rules.Requests, func(rule profiles.RequestRule) bool { return rule.Allows(r.Method, path) })
	decoded, err := url.PathUnescape(path.Escaped)
	if !ok || i < 0 || err != nil {
		unlisted := block(wire.EgressRequest, describe(r))
		if len(describe(r)) <= maxQuoted { // a part of the path would make a wrong rule
			unlisted.request = describe(r)
		}
		return "", unlisted
	}
	to.Path, to.RawPath = decoded, path.Escaped
	return rules.Requests[i].String(), nil
}

func isWebSocket(r *http.Request) bool {
	return strings.EqualFold(r.Header.Get("Upgrade"), "websocket")
}

// describe leaves out the query, where credentials often are.
func describe(r *http.Request) string { return r.Method + " " + r.URL.EscapedPath() }
