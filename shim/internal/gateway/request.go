package gateway

import (
	"cmp"
	"iter"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
)

var methodsWithBody = []string{http.MethodPost, http.MethodPut, http.MethodPatch}

// request is what is judged of a request, in either version of HTTP.
type request struct {
	// target is the path and the query, as they were sent.
	method, target, authority string
	headers                   []string
	// length may be chunked.
	length    int64
	webSocket bool
}

func (r request) path() string {
	path, _, _ := strings.Cut(r.target, "?")
	return path
}

// describe gives no more of the target than a path: credentials are often in the rest.
func (r request) describe() string {
	path, _, _ := strings.Cut(r.path(), "#")
	if !strings.HasPrefix(path, "/") {
		return r.method
	}
	return r.method + " " + path
}

// mayGoUnread reports whether a server might answer without reading the body,
// and take that for the next request. Its connection must then end.
func (r request) mayGoUnread() bool {
	expects := slices.ContainsFunc(r.headers, func(name string) bool { return strings.EqualFold(name, "Expect") })
	return r.length != 0 && (expects || !slices.Contains(methodsWithBody, r.method))
}

// admit judges a request, and records it if the host has a table.
func (s *session) admit(r request) error {
	// HTTP/1.0 may name no host, and is then given ours.
	host, claimed, hasPort := strings.Cut(cmp.Or(r.authority, s.to.Host), ":")
	if !sameHost(host, s.to.Host) || hasPort && claimed != strconv.Itoa(int(s.to.Port)) {
		return block(wire.EgressHTTPHost, r.authority[strings.LastIndex(r.authority, "@")+1:]) // without a password
	}
	if strings.EqualFold(r.method, http.MethodConnect) || !strings.HasPrefix(r.target, "/") && r.target != "*" ||
		strings.ContainsFunc(r.target, func(c rune) bool { return c <= ' ' || c == 0x7f }) {
		return block(wire.EgressProtocol, r.describe())
	}
	rules, inspected := s.gateway.Policy.Hosts[s.to.Host]
	if !inspected {
		return nil
	}
	rule, err := applyRules(rules, r)
	if err == nil {
		s.gateway.report(Event{Decision: Decision{
			Host: s.to.Host, Port: s.to.Port, Verdict: wire.Allowed, Rule: cmp.Or(rule, s.to.entry), Detail: clip(r.describe()),
		}})
	}
	return err
}

// applyRules returns the request rule that allows r, if the host has any.
func applyRules(rules profiles.HostRules, r request) (string, error) {
	// What follows an upgrade is no request body, and so has no size.
	if rules.MaxRequest > 0 && (r.length > int64(rules.MaxRequest) || r.webSocket) {
		return "", block(wire.EgressRequestSize, r.describe())
	}
	// These ask the server to echo the request's headers.
	if len(rules.Secrets) > 0 && (strings.EqualFold(r.method, http.MethodTrace) || strings.EqualFold(r.method, "TRACK")) {
		return "", block(wire.EgressRequest, r.describe())
	}
	if name, found := findOverride(r); found && (rules.Requests != nil || len(rules.Secrets) > 0) {
		return "", block(wire.EgressRequest, r.describe()+" with "+name)
	}
	if rules.Requests == nil {
		return "", nil
	}
	if i := slices.IndexFunc(rules.Requests, func(rule profiles.RequestRule) bool { return rule.Allows(r.method, r.path()) }); i >= 0 {
		return rules.Requests[i].String(), nil
	}
	unlisted := block(wire.EgressRequest, r.describe())
	if own, err := profiles.ParseRequestRule(r.describe()); err != nil || !own.Allows(own.Method, r.path()) {
		unlisted.hint = "servers read this path in different ways; send it without dot segments or doubled slashes"
	} else if len(r.describe()) <= maxQuoted { // a part of the path would make a wrong rule
		unlisted.request = r.describe()
	}
	return "", unlisted
}

// authority is the Host to send. A front end may not know the name in another
// spelling, and would hand a secret or a judged request to its default site.
func (s *session) authority(r request) string {
	if _, inspected := s.gateway.Policy.Hosts[s.to.Host]; !inspected && r.authority != "" {
		return r.authority
	}
	if _, port, hasPort := strings.Cut(r.authority, ":"); hasPort {
		return s.to.Host + ":" + port
	}
	return s.to.Host
}

// withholds reports whether a header of the client's must not reach the server.
func (s *session) withholds(header string) bool {
	rules, inspected := s.gateway.Policy.Hosts[s.to.Host]
	isItsOwn := func(secret profiles.Secret) bool { return strings.EqualFold(secret.Header, header) }
	mimicsFraming := isFraming(foldName(header)) && !isFraming(header)
	return inspected && (isForwarding(header) || mimicsFraming || slices.ContainsFunc(rules.Secrets, isItsOwn))
}

// secrets yields the headers to add, which are none without TLS.
func (s *session) secrets(encrypted bool) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for _, secret := range s.gateway.Policy.Hosts[s.to.Host].Secrets {
			if !encrypted || !yield(secret.Header, secret.Prefix+s.gateway.Secrets[secret.File]) {
				return
			}
		}
	}
}

// isFraming reports whether a header says where a request goes, or where it ends.
func isFraming(header string) bool {
	return slices.Contains([]string{"host", "content-length", "transfer-encoding"}, strings.ToLower(header))
}
