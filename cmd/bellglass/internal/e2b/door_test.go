package e2b

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
)

const (
	testKey = "e2b_0123456789abcdef"
	ownID   = "e2baaaaaaaaaaaaaaaaa"
	otherID = "e2bbbbbbbbbbbbbbbbbb"
)

// ask sends a request with headers given as name and value in turn.
func ask(s *server, method, url, body string, headers ...string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(method, url, strings.NewReader(body)), httptest.NewRecorder()
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	s.ServeHTTP(w, r)
	return w
}

// emptyServer has no containerd. To a request that it lets in for a sandbox, it answers 502.
func emptyServer(rate int) *server {
	return newServer(nil, Config{key: testKey, Rate: rate, Templates: map[string]string{"base": "image"}}, nil)
}

func TestWhoIsLetIn(t *testing.T) {
	const list, gone = "/v2/sandboxes", http.StatusBadGateway
	own, other := key(testKey).tokens(ownID), key(testKey).tokens(otherID)
	named := func(port int, label string) string {
		return fmt.Sprintf("http://%d-%s.%s.localhost:9441", port, ownID, label)
	}
	routed := func(port string, more ...string) []string {
		return append(more, headerSandbox, ownID, headerPort, port)
	}
	for name, c := range map[string]struct {
		url     string
		headers []string
		want    int
	}{
		"the key":                       {"http://127.0.0.1:9441" + list, []string{headerKey, testKey}, 200},
		"the key, over IPv6":            {"http://[::1]:9441" + list, []string{headerKey, testKey}, 200},
		"no key":                        {"http://localhost" + list, nil, 401},
		"a part of the key":             {"http://localhost" + list, []string{headerKey, testKey[:18]}, 401},
		"a token for the key":           {"http://localhost" + list, []string{headerKey, own.access, headerAccess, own.access}, 401},
		"a rebound name":                {"http://page.test:9441" + list, []string{headerKey, testKey}, 421},
		"a name that only begins so":    {"http://localhost.page.test" + list, []string{headerKey, testKey}, 421},
		"any name, with TLS":            {"https://page.test" + list, []string{headerKey, testKey}, 200},
		"a page":                        {"http://localhost" + list, []string{headerKey, testKey, "Origin", "http://page.test"}, 403},
		"a page with no origin":         {"http://localhost" + list, []string{headerKey, testKey, "Origin", "null"}, 403},
		"a sandbox's page":              {"http://localhost" + list, []string{headerKey, testKey, "Origin", named(80, own.host)}, 403},
		"commands":                      {"http://localhost/files", routed("49983", headerAccess, own.access), gone},
		"commands, by the key":          {"http://localhost/files", routed("49983", headerKey, testKey), gone},
		"commands, by another's token":  {"http://localhost/files", routed("49983", headerAccess, other.access), 401},
		"commands, by a lesser token":   {"http://localhost/files", routed("49983", headerTraffic, own.traffic), 401},
		"commands, by a port's name":    {named(49983, own.host) + "/files", nil, 401},
		"commands, by a false signing":  {"http://localhost/files?path=a&signature=v1_x", nil, 401},
		"code":                          {"http://localhost/contexts", routed("49999", headerTraffic, own.traffic), gone},
		"code, by a lesser token":       {"http://localhost/contexts", routed("49999", headerTraffic, own.host), 401},
		"a port's name":                 {named(80, own.host), nil, gone},
		"a port, by another's label":    {named(80, other.host), nil, 401},
		"a port, from its own page":     {named(80, own.host), []string{"Origin", named(81, own.host)}, gone},
		"a port, from a page so named":  {named(80, own.host), []string{"Origin", "http://80-" + ownID + ".page.test"}, 403},
		"a port that cannot be":         {"http://localhost/", routed("65536", headerKey, testKey), 400},
		"a list with an unknown filter": {"http://localhost" + list + "?state=odd", []string{headerKey, testKey}, 400},
	} {
		answer := ask(emptyServer(100), "GET", c.url, "", c.headers...)
		assert.Equal(t, name, answer.Code, c.want)
		assert.Equal(t, name+": its policy", answer.Header().Get("Content-Security-Policy"), inert)
	}
}

func TestStrangersDoNotUseUpTheRate(t *testing.T) {
	s := emptyServer(1)
	s.calls.SetLimit(0)
	for range 10 {
		assert.Equal(t, "a stranger", ask(s, "GET", "http://localhost/v2/sandboxes", "").Code, 401)
	}
	for _, want := range []int{200, 200, 429} {
		answer := ask(s, "GET", "http://localhost/v2/sandboxes", "", headerKey, testKey)
		assert.Equal(t, "a caller", answer.Code, want)
		assert.Equal(t, "a time to wait", answer.Header().Get("Retry-After") != "", want == 429)
	}
}

func TestCreatesThatStartNothing(t *testing.T) {
	for body, want := range map[string]string{
		`{"templateID":"base"}`:                                        "--max-sandboxes",
		`{"templateID":"base"`:                                         "not valid JSON",
		`{"templateID":"base","timeout":-1}`:                           `number -1 as \"timeout\"`,
		`{"templateID":"base","metadata":{"a":1}}`:                     `number as \"metadata`,
		`{"templateID":"base","network":{"denyOut":["192.0.2.1"]}}`:    "denyOut by address",
		`{"templateID":"base","network":{"maskRequestHost":"a\r\nb"}}`: "takes a host's name",
		`{"templateID":"base","envVars":{"BELLGLASS_TIMEOUT":"1"}}`:    "does not begin with BELLGLASS_",
		strings.Repeat(" ", int(maxBody)+1):                            "larger than",
	} {
		assert.Contains(t, ask(emptyServer(100), "POST", "http://localhost/v2/sandboxes", body, headerKey, testKey).Body.String(), want)
	}
}
