package e2b

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/e2b/envd"
	"github.com/bellglass/bellglass/internal/fault"
)

// The headers that the SDKs send.
const (
	headerKey     = "X-Api-Key"
	headerAccess  = "X-Access-Token"
	headerTraffic = "E2b-Traffic-Access-Token"
	headerSandbox = "E2b-Sandbox-Id"
	headerPort    = "E2b-Sandbox-Port"
)

const inert = "sandbox; default-src 'none'"

// disarm keeps a browser from running what a sandbox has sent as a page of the server's.
func disarm(header http.Header) {
	header.Set("Content-Security-Policy", inert)
	header.Set("X-Content-Type-Options", "nosniff")
}

// portHost matches the SDKs' getHost: PORT-ID, and then the domain that a create returned.
var portHost = regexp.MustCompile(`^([0-9]{1,5})-(` + idPattern + `)\.(([^.]*).*)$`)

// target is the port of a sandbox that a request is for.
type target struct {
	id   string
	port int
	// domain is set if the host's name chose the target, and label is its first.
	domain, label string
}

func (t target) isWorkloads() bool { return t.port != envd.Port && t.port != interpreterPort }

// ServeHTTP is the one way in. It lets nothing pass without the key or a token.
func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := s.admit(w, r); err != nil {
		// No stranger may keep one of the connections.
		if slices.Contains([]int{http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusMisdirectedRequest}, problemOf(err).Code) {
			w.Header().Set("Connection", "close")
		}
		fail(w, r, err)
	}
}

func (s *server) admit(w http.ResponseWriter, r *http.Request) error {
	disarm(w.Header())
	to, err := targetOf(r)
	if err = cmp.Or(checkHost(r), err, checkOrigin(r, to)); err != nil {
		return err
	}
	switch {
	case to.id != "":
		return s.admitTo(w, r, to)
	case r.URL.Path == "/files" && r.URL.Query().Has("signature"):
		return s.admitSigned(w, r)
	case !s.hasKey(r):
		return problemf(http.StatusUnauthorized, "the key is missing or wrong: set E2B_API_KEY to what the server's --key-file holds")
	}
	if err := s.spend(w, s.calls); err != nil {
		return err
	}
	s.control.ServeHTTP(w, r)
	return nil
}

func targetOf(r *http.Request) (target, error) {
	to, port := target{id: r.Header.Get(headerSandbox)}, cmp.Or(r.Header.Get(headerPort), strconv.Itoa(envd.Port))
	if parts := portHost.FindStringSubmatch(strings.ToLower(r.Host)); parts != nil {
		to, port = target{id: parts[2], domain: parts[3], label: parts[4]}, parts[1]
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if to.port = int(number); err != nil || number == 0 {
		return to, problemf(http.StatusBadRequest, "%s is not a port: use one from 1 to 65535", fault.Quote(port))
	}
	return to, nil
}

// checkHost stops a page whose own name has been made to lead to loopback. With
// TLS, the certificate does that.
func checkHost(r *http.Request) error {
	name := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
	address, _ := netip.ParseAddr(name) // one that is not valid is not loopback
	if r.TLS != nil || address.IsLoopback() || strings.HasSuffix("."+name, ".localhost") {
		return nil
	}
	return problemf(http.StatusMisdirectedRequest, "without TLS the server answers only as localhost or 127.0.0.1, and not as %s", fault.Quote(name))
}

// checkOrigin lets a web page reach only the ports of the sandbox that served it.
func checkOrigin(r *http.Request, to target) error {
	origin := r.Header.Get("Origin")
	if origin == "" {
		return nil
	}
	_, host, _ := strings.Cut(strings.ToLower(origin), "://")
	if from := portHost.FindStringSubmatch(host); from != nil && from[2] == to.id && from[3] == to.domain && to.isWorkloads() {
		return nil
	}
	return problemf(http.StatusForbidden, "a web page may not call this server: call it from your own back end")
}

// hasKey also takes the form in which Prometheus sends it.
func (s *server) hasKey(r *http.Request) bool {
	return same(r.Header.Get(headerKey), string(s.key)) || same(r.Header.Get("Authorization"), "Bearer "+string(s.key))
}

func (s *server) spend(w http.ResponseWriter, calls *rate.Limiter) error {
	if calls.Allow() {
		return nil
	}
	w.Header().Set("Retry-After", "1")
	return problemf(http.StatusTooManyRequests, "more than %d requests a second: slow down, or raise the server's --rate", s.Rate)
}

// admitTo checks the token first, so that no stranger learns which sandboxes exist.
func (s *server) admitTo(w http.ResponseWriter, r *http.Request, to target) error {
	own := s.key.tokens(to.id)
	hasHeader := s.hasKey(r) || same(r.Header.Get(headerAccess), own.access) || to.port != envd.Port && same(r.Header.Get(headerTraffic), own.traffic)
	denied := problemf(http.StatusUnauthorized, "the sandbox's token is missing or wrong: send the one that a create or a connect returns")
	if !hasHeader && (!to.isWorkloads() || !same(to.label, own.host)) {
		return denied
	}
	b, err := s.find(to.id)
	if err == nil && !hasHeader && b.snapshot().Network.isPrivate() {
		return denied
	}
	if err == nil {
		err = b.serve(w, r, to)
	}
	return asGateway(err)
}

// asGateway gives an ended sandbox the status by which the SDKs know one.
func asGateway(err error) error {
	if errors.Is(err, errEnded) {
		return problemf(http.StatusBadGateway, "%s", errEnded)
	}
	return err
}

// admitSigned takes the SDKs' downloadUrl and uploadUrl, which name no sandbox:
// it is the one whose token gives the signature.
func (s *server) admitSigned(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	operation := map[string]string{http.MethodGet: "read", http.MethodPost: "write"}[r.Method]
	head, tail := query.Get("path")+":"+operation+":"+query.Get("username")+":", ""
	if text := query.Get("signature_expiration"); text != "" {
		if end, err := strconv.ParseInt(text, 10, 64); err != nil || end < time.Now().Unix() {
			return problemf(http.StatusUnauthorized, "the signature has expired")
		}
		tail = ":" + text
	}
	// A colon in either could move the borders between the signed parts.
	if operation != "" && !strings.Contains(query.Get("username"), ":") {
		for _, b := range s.all() {
			sum := sha256.Sum256([]byte(head + b.tokens.access + tail))
			if same(query.Get("signature"), "v1_"+base64.RawStdEncoding.EncodeToString(sum[:])) {
				return asGateway(b.serve(w, r, target{id: b.id, port: envd.Port}))
			}
		}
	}
	return problemf(http.StatusUnauthorized, "the signature is not that of any sandbox for this path")
}

// serve passes on a request that has been let in.
func (b *box) serve(w http.ResponseWriter, r *http.Request, to target) error {
	if err := b.spend(w, b.calls); err != nil {
		return err
	}
	return b.inSession(w, r, func(entered *session, r *http.Request) {
		switch to.port {
		case envd.Port:
			entered.envd.ServeHTTP(w, r)
		case interpreterPort:
			b.interpreterRoutes().ServeHTTP(w, r)
		default:
			b.forward(w, r, to, entered.ports)
		}
	})
}
