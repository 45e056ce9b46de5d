package profiles

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
)

func TestDestinations(t *testing.T) {
	for text, want := range map[string]string{
		"api.example.com": "api.example.com", " API.Example.com.:443 ": "api.example.com", "db:05432": "db:5432",
		"*.Example.com:80": "*.example.com:80", "*.bücher.example": "*.xn--bcher-kva.example", "_srv.example": "_srv.example",
	} {
		if d, err := ParseDestination(text); err != nil || d.String() != want {
			t.Errorf("%q is %q (%v), want %q", text, d, err, want)
		}
	}
	for want, texts := range map[string][]string{
		"is an address":    {"10.0.0.1", "10.0.0.1:80", "10.0.0.0/8", "::1", "[::1]:80", "fd00::/8"},
		"is a URL":         {"https://example.com", "example.com/path"},
		"no usable port":   {"a.com:", "a.com:0", "a.com:65536", "a.com:*", "a.com:+80", "a.com:80:80"},
		"top-level domain": {"*.com"},
		"not a host's name": {
			"", ".", "*", "*.", ".a.com", "a..com", "a.com..", "a*.com", "*.*.a.com", "a.com,b.com", "a b", "u@a.com",
			"2130706433", "0x7f000001", "127.1", "a\x00.com", strings.Repeat("a", 64) + ".com", strings.Repeat("a.", 127) + "com",
		},
	} {
		for _, text := range texts {
			_, err := ParseDestination(text)
			wantError(t, err, want)
		}
	}
	// On the wire a server would not read these as the name that they fold to.
	for _, name := range []string{"\u212Aey.example", "ａ.example"} {
		if _, ok := NormalizeHost(name); ok {
			t.Errorf("%q passes", name)
		}
	}
}

const egressConfig = `version = 1
[egress.proxy]
url = "http://proxy.example:3128/"
bypass = ["@Mirrors"]
[egress.groups]
mirrors = ["a.example", "*.b.example:80"]`

func TestEgressIsInheritedAndRendered(t *testing.T) {
	config := load(t, map[string]string{"config.toml": egressConfig, "profiles/base.toml": `version = 1
		[egress]
		allow = ["@mirrors"]
		allow_private = ["10.1.0.0/16", "::1"]
		idle_timeout = "1h"
		max_connections = 9
		[egress.hosts."A.example"]
		requests = ["get /v1/*/", "* /open//**"]
		max_request = "1KiB"
		secrets = [{ file = "/key", header = "x-api-key", prefix = "Key ", env = "KEY" }]
		[egress.hosts."closed.example"]
		requests = []`})
	profile, err := config.Select(Selection{Settings: []byte("version = 1\nextends = \"base\"\n[egress]\nallow = [\"c.example\", \"a.example\"]")})
	assert.NoError(t, err)
	const want = "{[a.example *.b.example:80 c.example] [] [10.1.0.0/16 ::1/128] 9 1h0m0s " +
		"map[a.example:{[GET /v1/*/ * /open/**] 1KiB [{/key X-Api-Key Key  KEY 0}]} closed.example:{[]"
	if got := fmt.Sprint(profile.Egress); !strings.HasPrefix(got, want) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if again := parse(t, string(profile.TOML())); !reflect.DeepEqual(again.Egress, profile.Egress) || again.Egress.Hosts["closed.example"].Requests == nil {
		t.Errorf("read back as %v", again.Egress)
	}
	if got := fmt.Sprint(config.Egress.Proxy); got != "{http://proxy.example:3128  false [a.example *.b.example:80]}" {
		t.Errorf("the proxy is %s", got)
	}
}

func TestEgressFaults(t *testing.T) {
	const host = "[egress.hosts.\"a.example\"]\n"
	for text, want := range map[string]string{
		`allow = ["@mirror"]`:                          `did you mean "mirrors"`,
		`allow = ["https://a.example"]`:                "p.toml:3: egress.allow: ",
		`allow_private = ["10.1.2.3/16"]`:              "write 10.1.0.0/16",
		`allow_private = ["::ffff:10.0.0.1"]`:          "not a range",
		`idle_timeout = "none"`:                        "must end",
		"[egress.hosts.a.example]":                     "in quotes",
		`[egress.hosts."*.a.example"]`:                 "not one host's name",
		host + `[egress.hosts."A.example."]`:           "also set as",
		host + `requests = ["/v1"]`:                    "a method and a path",
		host + `requests = ["GET /v1?a=b"]`:            "no query",
		host + `requests = ["GET /v1*"]`:               "one whole segment",
		host + `requests = ["GET /**/a"]`:              "at the end",
		host + `secrets = ["hunter2"]`:                 "names the secret's file",
		host + `secrets = [{value = "hunter2"}]`:       "unknown key",
		host + `secrets = [{file = "/k"}]`:             "needs a file and a header",
		host + `secrets = [{file="/k",header="host"}]`: "not a header that can hold",
	} {
		_, err := load(t, map[string]string{"config.toml": egressConfig}).ParseProfile("p.toml", []byte("version = 1\n[egress]\n"+text))
		if wantError(t, err, want); strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("the secret shows in %v", err)
		}
	}
	for text, want := range map[string]string{
		`allow = ["a.example"]`:                "only a profile",
		`groups = { a = ["@a"] }`:              "not a host's name",
		`nameservers = ["ns.example"]`:         "not an address",
		`stand_ins = "11.0.0.0/24"`:            "range of 16 bits",
		`stand_ins = "198.18.0.0/16"`:          "cannot hold stand-in",
		`proxy = { resolves = true }`:          "no url",
		`proxy = { url = "socks5://a:1" }`:     "not a proxy's URL",
		`proxy.url = "http://u:hunter2@a:1"`:   "credentials_file",
		`proxy.url = "http://u:hunter2%zz@a:"`: "not a proxy's URL",
	} {
		_, err := parseConfig(filepath.Join(t.TempDir(), "config.toml"), []byte("version = 1\n[egress]\n"+text))
		if wantError(t, err, want); strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("the password shows in %v", err)
		}
	}
}

func TestSecretFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	assert.NoError(t, os.Chmod(filepath.Dir(path), 0o700))
	for content, want := range map[string]string{
		"k": "k", "\ufeffk \r\n\r\n": "k", "\xff\xfek\x00\r\x00\n\x00": "k",
		"": "", "\n": "", "k\nInjected: 1": "", "k\x00": "", strings.Repeat("k", 1<<20): "",
	} {
		assert.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		if got, err := (Secret{File: path}).Read(); got != want || (err == nil) != (want != "") {
			t.Errorf("%.20q reads as %.20q, %v", content, got, err)
		}
	}
}

func TestEgressManualExamplesLoad(t *testing.T) {
	manual, err := os.ReadFile("../docs/egress.md")
	assert.NoError(t, err)
	files := map[string]string{}
	for _, rest := range strings.Split(string(manual), "```toml\n# ")[1:] {
		block, _, _ := strings.Cut(rest, "```")
		name, text, _ := strings.Cut(block, "\n")
		files[name] = text
	}
	if len(files) < 2 {
		t.Fatal("found no examples")
	}
	assert.NoError(t, load(t, files).Check())
}
