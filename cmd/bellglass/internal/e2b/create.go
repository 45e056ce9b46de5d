package e2b

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/e2b/envd"
	"github.com/bellglass/bellglass/internal/fault"
)

// order is the body of a create. Nothing in it reaches sandbox.Options.
type order struct {
	Template        string            `json:"templateID"`
	Timeout         *uint32           `json:"timeout"`
	Metadata        map[string]string `json:"metadata"`
	Env             map[string]string `json:"envVars"`
	Internet        *bool             `json:"allow_internet_access"`
	Network         networkWish       `json:"network"`
	AutoPause       bool              `json:"autoPause"`
	AutoPauseMemory *bool             `json:"autoPauseMemory"`
	AutoResume      struct {
		Enabled bool `json:"enabled"`
	} `json:"autoResume"`

	VolumeMounts []json.RawMessage          `json:"volumeMounts"`
	MCP          map[string]json.RawMessage `json:"mcp"`
	IAM          map[string]json.RawMessage `json:"iam"`
}

func (s *server) check(o order) error {
	switch {
	case len(o.VolumeMounts) > 0:
		return problemf(http.StatusForbidden, "a caller may mount nothing: give the server --volume or --mount")
	case len(o.MCP) > 0:
		return notServed("E2B's MCP gateway", "see 'bellglass mcp'")
	case len(o.IAM) > 0:
		return notServed("workload identities", "give the server --secret")
	case s.Templates[o.Template] == "":
		return problemf(http.StatusNotFound, "there is no template %s: use one of %s, or add it with the server's --template",
			fault.Quote(o.Template), strings.Join(slices.Sorted(maps.Keys(s.Templates)), ", "))
	}
	if _, err := envd.Environment(nil, o.Env); err != nil {
		return err
	}
	return o.Network.check()
}

func (s *server) create(w http.ResponseWriter, r *http.Request) error {
	asked, err := decode[order](w, r, maxBody)
	if err == nil {
		err = s.check(asked)
	}
	if err == nil {
		err = s.reserve()
	}
	if err != nil {
		return err
	}
	var made *box
	err = s.obtain(r.Context(), s.Templates[asked.Template], func(fresh booted) (err error) {
		made, err = s.assign(r.Context(), fresh, asked)
		return err
	})
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.creating--
		return err
	}
	envd.Reply(w, http.StatusCreated, made.access(r))
	return nil
}

// reserve counts a create against the cap before it begins.
func (s *server) reserve() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.boxes)+s.creating >= s.MaxSandboxes {
		return problemf(http.StatusTooManyRequests, "the server has %d sandboxes, paused ones included: kill one, or raise its --max-sandboxes", s.MaxSandboxes)
	}
	s.creating++
	return nil
}

// assign makes a booted sandbox the caller's.
func (s *server) assign(ctx context.Context, fresh booted, asked order) (*box, error) {
	now := time.Now()
	b := s.newBox(record{
		ID: fresh.id, Template: asked.Template, Metadata: asked.Metadata, Env: asked.Env, Created: now, Started: now, Timeout: secondsOr(asked.Timeout),
		AutoPause: asked.AutoPause, AutoPauseFiles: isFalse(asked.AutoPauseMemory), AutoResume: asked.AutoResume.Enabled,
		Network: asked.Network.network, Internet: asked.Internet, Spent: now.Sub(fresh.at),
	})
	b.turn.Lock()
	defer b.turn.Unlock()
	if isFalse(asked.Internet) || len(asked.Network.AllowOut)+len(asked.Network.DenyOut) > 0 {
		if err := b.narrow(ctx, asked.Network.network, asked.Internet); err != nil {
			return nil, err
		}
	}
	if err := b.setTimeout(ctx, secondsOr(asked.Timeout)); err != nil {
		return nil, err
	}
	b.openSession()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.boxes[b.id] = b
	s.creating--
	return b, nil
}
