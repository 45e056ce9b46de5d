package dockerd

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
)

const (
	shim  = "/bin/containerd-shim-bellglass-v1"
	entry = `"bellglass": {"runtimeType": "` + shim + `"}`
)

func parse(t *testing.T, text string) *Config {
	t.Helper()
	c, err := ParseConfig("daemon.json", []byte(text))
	assert.NoError(t, err)
	return c
}

func TestRegisteringKeepsTheRest(t *testing.T) {
	const fresh = "{\n  \"runtimes\": {@}\n}\n"
	for before, want := range map[string]string{
		"": fresh, " \n": fresh, "{}\n": fresh, "null": fresh, "\xff\xfe{\x00}\x00\n\x00": fresh,
		"{\r\n}":                                "{\r\n  \"runtimes\": {@}\r\n}",
		"\ufeff{\r\n\t\"debug\": true\r\n}\r\n": "\ufeff{\r\n\t\"runtimes\": {@},\r\n\t\"debug\": true\r\n}\r\n",
		`{"labels":["runtimes","{"]}`:           `{"runtimes": {@},"labels":["runtimes","{"]}`,
		`{"runtimes" : null }`:                  `{"runtimes" : {@} }`,
		`{"runtimes": { }}`:                     `{"runtimes": {@ }}`,
		"{\"a\": {\"runtimes\": 1},\n \"runtimes\": {\n    \"nvidia\": {\"path\": \"n\"}\n }}": "{\"a\": {\"runtimes\": 1},\n \"runtimes\": {\n    @,\n    \"nvidia\": {\"path\": \"n\"}\n }}",
	} {
		with := string(parse(t, before).With(shim))
		assert.Equal(t, fmt.Sprintf("%q with the runtime", before), with, strings.Replace(want, "@", entry, 1))
		_, ours := parse(t, with).Entry()
		left, _ := parse(t, string(parse(t, with).Without())).Entry()
		assert.Equal(t, "ours, and left after removal", [2]bool{ours, left}, [2]bool{true, false})
	}
}

func TestRemovalKeepsOtherRuntimes(t *testing.T) {
	for before, want := range map[string]string{
		`{"runtimes": { @ , "b": {} }}`:       `{"runtimes": { "b": {} }}`,
		`{"runtimes": {"a": {}, @, "b": {}}}`: `{"runtimes": {"a": {}, "b": {}}}`,
		`{"runtimes": {"a": {}, @}}`:          `{"runtimes": {"a": {}}}`,
	} {
		assert.Equal(t, before, string(parse(t, strings.Replace(before, "@", entry, 1)).Without()), want)
	}
}

func TestBrokenConfigIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"{\n  // a comment\n}": "daemon.json:2", "{\n\"debug\": true,\n}": "daemon.json:3", "[]": "daemon.json", `{"runtimes": 1}`: "daemon.json", "{": "daemon.json:1",
	} {
		_, err := ParseConfig("daemon.json", []byte(text))
		assert.Contains(t, fmt.Sprint(err), want)
	}
}
