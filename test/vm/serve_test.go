//go:build e2e

package vm

import (
	"errors"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
)

// The packages' unit starts the server, and its restart ends no sandbox.
func TestServeUnit(t *testing.T) {
	sh(`mkdir -p /etc/bellglass; echo "ARGS=--namespace $0 $1" >/etc/bellglass/serve.env; systemctl start bellglass-serve`, namespace, busybox).OK(t)
	t.Cleanup(func() { run("systemctl", "stop", "bellglass-serve").OK(t) })
	call := func(method, path, body string) (answer string) {
		eventually(t, func() error {
			request, _ := http.NewRequest(method, "http://127.0.0.1:9441"+path, strings.NewReader(body))
			request.Header.Set("X-API-Key", strings.TrimSpace(run("cat", "/etc/bellglass/serve.key").Stdout))
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				return err
			}
			defer func() { _ = response.Body.Close() }()
			data, err := io.ReadAll(response.Body)
			if answer = response.Status + " " + string(data); response.StatusCode == http.StatusUnauthorized {
				return errors.New(answer) // the key was read before it was made
			}
			return err
		})
		return answer
	}
	created := call("POST", "/v2/sandboxes", `{"templateID":"base","timeout":3600}`)
	assert.Contains(t, created, "201 Created")
	path := "/sandboxes/" + regexp.MustCompile(`e2b\w{17}`).FindString(created)
	run("systemctl", "restart", "bellglass-serve").OK(t)
	assert.Contains(t, call("GET", path, ""), `"state":"running"`)
	assert.Contains(t, call("DELETE", path, ""), "204 No Content")
}
