package e2b

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/e2b/envd"
	"github.com/bellglass/bellglass/cmd/bellglass/internal/metrics"
	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/units"
)

// maxBody bounds a request to the control plane.
const maxBody = 256 * units.KiB

var errPaused = problemf(http.StatusConflict, "the sandbox is paused")

// routes has both generations of paths, since the Python SDK still sends the first.
func (s *server) routes() http.Handler {
	mux := http.NewServeMux()
	for pattern, serve := range map[string]handler{
		"POST /sandboxes":                 s.create,
		"POST /v2/sandboxes":              s.create,
		"GET /v2/sandboxes":               s.list,
		"GET /sandboxes/{id}":             s.with((*box).answerInfo),
		"DELETE /sandboxes/{id}":          s.with((*box).answerKill),
		"POST /sandboxes/{id}/timeout":    s.with((*box).answerTimeout),
		"POST /sandboxes/{id}/pause":      s.with((*box).answerPause),
		"POST /sandboxes/{id}/connect":    s.with((*box).answerConnect),
		"POST /v2/sandboxes/{id}/connect": s.with((*box).answerConnect),
		"PUT /sandboxes/{id}/network":     s.with((*box).answerNetwork),
		"/":                               unserved,
	} {
		mux.Handle(pattern, serve)
	}
	mux.Handle("GET /metrics", metrics.Handler(s.TallyDir, s.gauges()...))
	return mux
}

func unserved(_ http.ResponseWriter, r *http.Request) error {
	hint := "see the table of calls in its manual, e2b.md"
	for part, other := range map[string]string{
		"/templates": "build an image, and name it with the server's --template",
		"/volumes":   "give the server --volume or --mount",
		"/secrets":   "give the server --secret",
	} {
		if strings.Contains(r.URL.Path, part) {
			hint = other
		}
	}
	return notServed(fault.Quote(r.Method+" "+r.URL.Path), hint)
}

func (s *server) with(serve func(*box, http.ResponseWriter, *http.Request) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		b, err := s.find(r.PathValue("id"))
		if err != nil {
			return err
		}
		return serve(b, w, r)
	}
}

// change answers a request that only changes the sandbox.
func (b *box) change(w http.ResponseWriter, do func(context.Context) error) error {
	err := b.inTurn(do)
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

// wish is the body of a timeout, a pause or a connect.
type wish struct {
	Timeout *uint32 `json:"timeout"`
	Memory  *bool   `json:"memory"`
}

func isFalse(flag *bool) bool { return flag != nil && !*flag }

func secondsOr(seconds *uint32) time.Duration {
	if seconds == nil {
		return defaultTimeout
	}
	return time.Duration(*seconds) * time.Second
}

func (b *box) answerKill(w http.ResponseWriter, _ *http.Request) error {
	return b.change(w, func(context.Context) error { return b.kill() })
}

func (b *box) answerTimeout(w http.ResponseWriter, r *http.Request) error {
	asked, err := decode[wish](w, r, maxBody)
	if err != nil {
		return err
	}
	return b.change(w, func(ctx context.Context) error {
		if b.snapshot().Paused {
			return errPaused
		}
		return b.setTimeout(ctx, secondsOr(asked.Timeout))
	})
}

func (b *box) answerPause(w http.ResponseWriter, r *http.Request) error {
	asked, err := decode[wish](w, r, maxBody)
	if err = cmp.Or(err, b.forgetEnded(r.Context(), b)); err != nil {
		return err
	}
	return b.change(w, func(ctx context.Context) error {
		if b.snapshot().Paused {
			return errPaused
		}
		return b.pause(ctx, isFalse(asked.Memory))
	})
}

// answerConnect resumes a paused sandbox, and never brings the end of a running one nearer.
func (b *box) answerConnect(w http.ResponseWriter, r *http.Request) error {
	asked, err := decode[wish](w, r, maxBody)
	if err = cmp.Or(err, b.forgetEnded(r.Context(), b)); err != nil {
		return err
	}
	status, timeout := http.StatusOK, secondsOr(asked.Timeout)
	err = b.inTurn(func(ctx context.Context) error {
		if now := b.snapshot(); !now.Paused {
			return b.setTimeout(ctx, max(timeout, time.Until(now.End)))
		}
		status = http.StatusCreated
		return b.resume(ctx, timeout, isFalse(asked.Memory))
	})
	if err == nil {
		envd.Reply(w, status, b.access(r))
	}
	return err
}

// identity begins each description of a sandbox.
type identity struct {
	ID       string `json:"sandboxID"`
	Template string `json:"templateID"`
	Alias    string `json:"alias"`
	// Client means nothing today, but the Python SDK needs it.
	Client      string `json:"clientID"`
	EnvdVersion string `json:"envdVersion"`
}

func (r record) identity() identity {
	return identity{r.ID, r.Template, r.Template, "bellglass", envd.Version}
}

// access is what a caller needs to use a sandbox.
type access struct {
	identity
	AccessToken  string `json:"envdAccessToken"`
	TrafficToken string `json:"trafficAccessToken"`
	Domain       string `json:"domain"`
}

func (b *box) access(r *http.Request) access {
	return access{b.snapshot().identity(), b.tokens.access, b.tokens.traffic, b.domain(r)}
}

// domain ends the names of the sandbox's ports. Every name below localhost leads
// to loopback, so there it can carry a token. No certificate would cover that.
func (b *box) domain(r *http.Request) string {
	if r.TLS != nil {
		return r.Host
	}
	if _, port, err := net.SplitHostPort(r.Host); err == nil {
		return b.tokens.host + ".localhost:" + port
	}
	return b.tokens.host + ".localhost"
}
