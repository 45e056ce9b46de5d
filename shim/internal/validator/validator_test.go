package validator

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/bellglass/bellglass/profiles"
)

func check(t *testing.T, timeout time.Duration, answer http.HandlerFunc) (causes string) {
	t.Helper()
	server := httptest.NewServer(answer)
	defer server.Close()
	for _, reason := range Check(t.Context(), profiles.Validator{URL: server.URL + "/v1/data/a", Timeout: timeout}, Input{}) {
		causes += reason.Cause + ";"
	}
	return causes
}

func TestOnlyAClearYesAllows(t *testing.T) {
	for answer, want := range map[string]string{
		`{"result": true}`: "",
		`{"decision_id": "1", "result": {"allow": true, "reasons": []}}`: "",
		`{"result": false}`: "does not allow",
		`{"result": {"allow": false, "reasons": ["a", "b"]}}`: "a;b;",
		`{}`:                          "no result",
		`null`:                        "no result",
		``:                            "not a JSON object",
		`{"result": true} x`:          "not a JSON object",
		`{"result": null}`:            "neither",
		`{"result": "true"}`:          "neither",
		`{"result": 1}`:               "neither",
		`{"result": {}}`:              "neither",
		`{"result": {"ALLOW": true}}`: "neither",
		`{"result": {"allow": true, "reasons": 1}}`:         "neither",
		`{"result": true}` + strings.Repeat(" ", maxAnswer): "longer than",
	} {
		got := check(t, time.Minute, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, answer) })
		if (got == "") != (want == "") || !strings.Contains(got, want) {
			t.Errorf("%.60s: got %q, want %q", answer, got, want)
		}
	}
}

func TestFailedServerRefuses(t *testing.T) {
	for want, answer := range map[string]http.HandlerFunc{
		"status 500": func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"result": true}`, http.StatusInternalServerError)
		},
		"status 307": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/yes", http.StatusTemporaryRedirect)
		},
		"EOF": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "99")
			_, _ = io.WriteString(w, `{"result": true}`)
		},
	} {
		if got := check(t, time.Minute, answer); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	late := check(t, 50*time.Millisecond, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	if !strings.Contains(late, "no answer within 50ms") {
		t.Errorf("got %q", late)
	}
}
