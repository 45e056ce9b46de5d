package profiles

import (
	"fmt"
	"slices"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
)

func portsOf(t *testing.T, texts ...string) (ports []Port) {
	t.Helper()
	for _, text := range texts {
		port, err := ParsePort(text)
		assert.NoError(t, err)
		ports = append(ports, port)
	}
	return ports
}

func TestParsePort(t *testing.T) {
	for text, want := range map[string]string{
		"8080:80": "127.0.0.1:8080:80", " 1:65535/TCP\r\n": "127.0.0.1:1:65535", "localhost:8080:80": "127.0.0.1:8080:80",
		"0.0.0.0:8080:80": "0.0.0.0:8080:80", "[::1]:8080:80": "[::1]:8080:80", "[::ffff:127.0.0.2]:1:2": "127.0.0.2:1:2",
	} {
		assert.Equal(t, text, portsOf(t, text)[0].String(), want)
	}
	for text, why := range map[string]string{
		"": "needs a port", "8080": "needs a port", "0:80": `"0" is not`, "8080:65536": `"65536" is not`, "80-81:80-81": "one port",
		"127.0.0.1:80": "one port", "127.0.0.1::80": "one port", "53:53/udp": "only TCP",
		":8080:80": "not an address", "::1:8080:80": "[::1]", "example.test:1:2": "not an address", "224.0.0.1:1:2": "not an address",
	} {
		_, err := ParsePort(text)
		wantError(t, err, why)
	}
}

func TestCheckPorts(t *testing.T) {
	assert.NoError(t, CheckPorts(portsOf(t, "1:80", "2:80", "127.0.0.2:1:80", "[::]:1:80")))
	wantError(t, CheckPorts(portsOf(t, "1:80", "1:81")), "port 1 of the host is published twice")
	wantError(t, CheckPorts(portsOf(t, "1:80", "0.0.0.0:1:80")), "published twice")
	wantError(t, CheckPorts(make([]Port, MaxPorts+1)), fmt.Sprint("more than ", MaxPorts))
}

func TestOnlySettingsPublish(t *testing.T) {
	config := load(t, map[string]string{"config.toml": "version = 1\n"})
	changes := Overrides{Ports: portsOf(t, "8080:80", "[::1]:8443:443")}
	amended, err := config.Amend(parse(t, "version = 1\n"), "job.toml", changes)
	assert.NoError(t, err)
	for _, settings := range [][]byte{changes.Extend(""), amended} {
		profile, err := config.Select(Selection{Settings: settings})
		assert.NoError(t, err)
		assert.Equal(t, "the ports arrived", slices.Equal(profile.Ports, changes.Ports), true)
	}
	plain, err := config.Select(Selection{})
	assert.NoError(t, err)
	assert.Equal(t, "the next sandbox's ports", len(plain.Ports), 0)
	_, err = config.ParseProfile("job.toml", changes.Extend(""))
	wantError(t, err, `unknown key "publish"`)
}
