// Package validator asks the administrator's policy server about each create
// and exec, in the form of OPA's data API. Only a clear yes lets one run.
package validator

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
)

const (
	inputVersion = 1
	maxAnswer    = 64 << 10
	maxReasons   = 16
)

// Input is what the policy sees. It never holds the environment.
type Input struct {
	Version int `json:"version"`
	// Action is create or exec.
	Action audit.Event `json:"action"`
	audit.Origin
	Image   string   `json:"image,omitempty"`
	Profile string   `json:"profile"`
	Args    []string `json:"args"`
	Cwd     string   `json:"cwd"`
	UID     uint32   `json:"uid"`
	GID     uint32   `json:"gid"`
	// Restores is set on a create that brings back saved processes.
	Restores bool `json:"restores,omitempty"`
}

type decision struct {
	allow   bool
	reasons []string
}

// Check returns why the call may not run, or nothing.
func Check(ctx context.Context, server profiles.Validator, input Input) []wire.Denial {
	if server.URL == "" {
		return nil
	}
	d, err := ask(ctx, server, input)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("no answer within %s", server.Timeout)
	}
	if err != nil {
		return []wire.Denial{{
			Rule: wire.RuleValidator, Cause: "the policy server gave no decision: " + err.Error(),
			Hint: "have the administrator check the server at " + cmp.Or(server.Socket, server.URL) + ", and [validator] in the config",
		}}
	}
	if d.allow {
		return nil
	}
	if len(d.reasons) == 0 {
		d.reasons = []string{"the policy does not allow this call"}
	}
	var reasons []wire.Denial
	for _, cause := range d.reasons[:min(len(d.reasons), maxReasons)] {
		reasons = append(reasons, wire.Denial{Rule: wire.RuleValidator, Cause: cause, Hint: "change the command, or have the administrator change the policy"})
	}
	return reasons
}

// ask uses a bare transport: an http.Client would follow redirects, and the
// default one take a proxy from containerd's environment.
func ask(ctx context.Context, server profiles.Validator, input Input) (decision, error) {
	ctx, cancel := context.WithTimeout(ctx, server.Timeout)
	defer cancel()
	input.Version = inputVersion
	body, err := json.Marshal(map[string]Input{"input": input})
	if err != nil {
		return decision{}, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, server.URL, bytes.NewReader(body))
	if err != nil {
		return decision{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	transport := &http.Transport{DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: maxAnswer}
	if server.Socket != "" {
		transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", server.Socket)
		}
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return decision{}, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return decision{}, fmt.Errorf("it answered with status %d", response.StatusCode)
	}
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer+1))
	if err != nil {
		return decision{}, err
	}
	if len(answer) > maxAnswer {
		return decision{}, fmt.Errorf("its answer is longer than %s", units.Size(maxAnswer))
	}
	return parse(answer)
}

// parse reads {"result": true} or {"result": {"allow": true, "reasons": […]}}.
// Maps, since a struct would also take "ALLOW" for "allow".
func parse(answer []byte) (d decision, err error) {
	var top, result map[string]json.RawMessage
	if json.Unmarshal(answer, &top) != nil {
		return d, errors.New("its answer is not a JSON object")
	}
	allow, defined := top["result"]
	if !defined {
		return d, errors.New("its answer has no result: the policy is not loaded at that path, or is undefined for this call")
	}
	if json.Unmarshal(allow, &result) == nil {
		allow = result["allow"]
	}
	reasons, hasReasons := result["reasons"]
	if d.allow = string(allow) == "true"; !d.allow && string(allow) != "false" || hasReasons && json.Unmarshal(reasons, &d.reasons) != nil {
		return decision{}, errors.New(`its result is neither true, false nor {"allow": true or false, "reasons": [text]}`)
	}
	return d, nil
}
