package profiles

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
)

func TestIngressIsReadAndShown(t *testing.T) {
	p := parse(t, "version = 1\n[ingress]\nports = ['3005 - 3010', 8080.0, '80/TCP', '3000-3004', 80]\ndefault_ports = ['3004-3005']\n")
	assert.Contains(t, string(p.TOML()), "[ingress]\nports = [80, \"3000-3010\", 8080]\ndefault_ports = [\"3004-3005\"]\n")
	assert.Equal(t, "the digest, read back", parse(t, string(p.TOML())).Digest(), p.Digest())
	assert.Equal(t, "an empty table is shown", strings.Contains(string(parse(t, "version = 1\ningress.ports = []\n").TOML()), "ingress"), false)
}

func TestIngressIsInheritedOrReplaced(t *testing.T) {
	config := load(t, map[string]string{"config.toml": "version = 1\n", "profiles/web.toml": "version = 1\ningress = { ports = [80, 90], default_ports = [80] }\n"})
	for line, want := range map[string]string{
		"": "{[80 90] [80]}", "ingress.default_ports = [90]": "{[80 90] [90]}", "ingress.ports = [80]": "{[80] []}", "ingress.ports = []": "{[] []}",
	} {
		p, err := config.ParseProfile("child.toml", []byte("version = 1\nextends = 'web'\n"+line))
		assert.NoError(t, err)
		assert.Equal(t, line, fmt.Sprint(p.Ingress), want)
	}
}

func TestBadIngressIsRefused(t *testing.T) {
	config := load(t, map[string]string{"config.toml": "version = 1\n"})
	for line, why := range map[string]string{
		"ports = 80": "expected a list", "ports = [0]": "from 1 to 65535", "ports = [65536]": "from 1 to 65535", "ports = [-80]": "from 1 to 65535",
		"ports = ['90-80']": "rising", "ports = ['8080:80']": "not a port", "ports = [true]": "not a port", "ports = ['53/udp']": "only TCP",
		"default_ports = [80]": "80 is not among ingress.ports", "default_ports = ['1-65']\nports = ['1-99']": "more than 64",
	} {
		_, err := config.ParseProfile("web.toml", []byte("version = 1\n[ingress]\n"+line))
		wantError(t, err, "web.toml:3", why)
	}
}
