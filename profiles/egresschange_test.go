package profiles

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
)

func TestBuiltinGroupsCanBeReplaced(t *testing.T) {
	config := load(t, map[string]string{"config.toml": "version = 1\negress.groups.pypi = [\"mirror.example\"]\negress.groups.go = []"})
	for entry, want := range map[string]string{"@pypi": "[mirror.example]", "@go": "[]", "@Crates": "[index.crates.io static.crates.io]"} {
		got, err := config.Egress.Expand(entry)
		assert.NoError(t, err)
		assert.Equal(t, entry, fmt.Sprint(got), want)
	}
	manual, err := os.ReadFile("../docs/egress.md")
	assert.NoError(t, err)
	for name, hosts := range builtinGroups {
		assert.Contains(t, string(manual), "| `@"+name+"` | `"+strings.Join(hosts, "`, `")+"` |")
	}
}

func TestHostsAreClosedOrTheCallerIsTold(t *testing.T) {
	var config EgressConfig
	allow, err := config.Open(nil, []string{"a.example", "a.example:80", "*.b.example", "x.b.example", "pypi.org"}, nil)
	assert.NoError(t, err)
	for closing, want := range map[string]string{
		"A.example":               "[*.b.example x.b.example pypi.org]",
		"a.example:443 @pypi":     "[a.example:80 *.b.example x.b.example]",
		"x.b.example *.b.example": "[a.example a.example:80 pypi.org]",
		"x.b.example":             "x.b.example would stay open through *.b.example",
		"y.b.example":             "y.b.example would stay open through *.b.example",
		"a.exampel":               "is not among the sandbox's hosts",
		"a.example:22":            "is not among the sandbox's hosts",
		"https://a.example":       "is a URL",
	} {
		assert.Contains(t, fmt.Sprint(config.Close(allow, strings.Fields(closing))), want)
	}
	for _, entry := range []string{"api.c.example:80", "*.c.example"} {
		_, err = config.Open(allow, []string{entry}, map[string]HostRules{"api.c.example": {}})
		wantError(t, err, "request rules for api.c.example")
	}
}

func TestAddedSecretLeavesItsHostsRules(t *testing.T) {
	config := load(t, map[string]string{"config.toml": "version = 1", "profiles/base.toml": `version = 1
		[egress.hosts."a.example"]
		requests = ["GET /v1/**"]
		secrets = [{ file = "/old", header = "authorization" }, { file = "/kept", header = "X-Other" }]`})
	changes := Overrides{Hosts: []string{"a.example"}, Egress: EgressOverrides{[]HostSecret{{"a.example", Secret{File: "/new", Header: "Authorization", Owner: 7}}}}}
	profile, err := config.Select(Selection{Settings: changes.Extend("base")})
	assert.NoError(t, err)
	for _, p := range []*Profile{profile, parse(t, string(profile.TOML()))} {
		rules := p.Egress.Hosts["a.example"]
		assert.Equal(t, "the table", fmt.Sprint(rules.Requests, rules.Secrets), "[GET /v1/**] [{/kept X-Other   0} {/new Authorization   7}]")
	}
}

func TestSecretOfAnotherOwnerIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	assert.NoError(t, os.WriteFile(path, []byte("k"), 0o600))
	_, err := Secret{File: path, Owner: int64(os.Geteuid()) + 1}.Read()
	wantError(t, err, "alone")
}

func TestSecretsOfABrokenProfileStayGuarded(t *testing.T) {
	config := load(t, map[string]string{"config.toml": "version = 1", "profiles/broken.toml": "version = 1\nsecrets = [{ file = '/keys/a', header = "})
	assert.Equal(t, "the secrets", fmt.Sprint(config.SecretFiles(&Profile{})), "[/keys/a]")
}

func TestRuleRefusesOnlyWhatCouldChangeItsVerdict(t *testing.T) {
	for pattern, paths := range map[string]map[bool]string{
		"/**": {true: "/ /100%25.csv /caf%E9.txt /web/https://a.test/x /../a //a /%zz /a/..;/b", false: "* a"},
		"/open/**": {
			true: "/open /open/ /%6fpen/100%25.csv /open/caf%E9%C0.txt /open/https://a.test/x /open/a/../b /open/./a /open/v1...v2 /open/a%2Fb /open/%zz",
			false: `/ /opener //open/a /./open/a /x/../open/a /open;a/b /open%2Fa /%256fpen/a /open/.. /open/a/../../b /open//../b /open/./../b /open/;a/../b
				/open/a%2Fb/../../c /open/%2e%2E/b /open/%252e%252e/b /open/..;/b /open/..%2fb /open/..\b /open/..%00a/b /open/.%00./admin /open/%00.%2500./b /open/%2%00e./b /open/..%20/b /open/.%09./b
				/open/%c0%ae%c0%ae/b /open/..%c0%afb /open/%e0%80%ae./b /open/%u002e%u002e/b /open/%ef%bc%8e%ef%bc%8e/b /open/..%ff/b /open/%25252525252e./b`,
		},
		"/m/*/info": {true: "/m/a/info /m/100%25/info/ /m/caf%E9/info", false: "/m//info /m/./info /m/../info /m/a%2Fb/info /m/a%252Fb/info /m/a#/info /m/a/b/info /m/a%0A/info"},
	} {
		rule, err := ParseRequestRule("GET " + pattern)
		assert.NoError(t, err)
		for want, list := range paths {
			for path := range strings.FieldsSeq(list) {
				assert.Equal(t, pattern+" on "+path, rule.Allows("GET", path), want)
			}
		}
	}
}
