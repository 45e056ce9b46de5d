package profiles

import (
	"net/netip"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/test/assert"
)

// testdata/v1 holds files with every key that the first release read, and in
// shown/ what its `profile show` made of them. They are never edited.
func loadVersion1(t *testing.T) *Config {
	// A copy, since a checkout may be writable by its group.
	dir := filepath.Join(t.TempDir(), "etc")
	assert.NoError(t, os.MkdirAll(filepath.Join(dir, "custom"), 0o755))
	for _, name := range []string{"config.toml", "custom/parent.toml", "custom/child.toml"} {
		text, err := os.ReadFile(filepath.Join("testdata/v1", name))
		assert.NoError(t, err)
		assert.NoError(t, os.WriteFile(filepath.Join(dir, name), text, 0o644))
	}
	config, err := LoadConfig(filepath.Join(dir, "config.toml"))
	assert.NoError(t, err)
	return config
}

func TestVersion1ConfigOpensWhole(t *testing.T) {
	got, want := loadVersion1(t), DefaultConfig()
	want.Path, want.ProfileDir = got.Path, filepath.Join(filepath.Dir(got.Path), "custom")
	want.Choice = Choice{DefaultProfile: "parent", AllowedProfiles: []string{"strict", "child"}}
	want.Namespaces = map[string]Choice{"team-a": {DefaultProfile: "child", AllowedProfiles: []string{}}}
	want.KubeletRoot, want.AllowedHooks, want.AcceptUnenforcedLimits = "/srv/kubelet", []string{"/usr/libexec/hook"}, true
	want.Runsc.Path, want.Runsc.Platform = "/usr/bin/runsc", "kvm"
	want.Mounts.Allow = []HostPath{{Path: "/srv/shared"}, {Path: "/srv/work", Writable: true}}
	want.Audit = AuditLog{Dir: "/srv/audit", MaxSize: 8 * units.MiB, MaxTotal: 1024 * units.MiB}
	want.Validator = Validator{URL: "http://opa/v1/data/bellglass/decision", Socket: "/run/opa.sock", Timeout: 750 * time.Millisecond}
	want.Egress = EgressConfig{
		Groups:      map[string][]Destination{"packages": {{"index.example.org", 443}, {"*.files.example.org", 8443}}},
		Nameservers: []netip.Addr{netip.MustParseAddr("192.0.2.53")},
		CAFile:      "/etc/bellglass/ca.pem",
		Proxy: Proxy{
			URL: "http://proxy.example.com:3128", CredentialsFile: "/etc/bellglass/secrets/proxy",
			Resolves: true, Bypass: []Destination{{"git.example.com", 22}},
		},
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateComparable(netip.Addr{})); diff != "" {
		t.Error(diff)
	}
}

func TestVersion1ProfilesKeepTheirDigests(t *testing.T) {
	config := loadVersion1(t)
	for name, digest := range map[string]string{
		"parent": "sha256:dfed187060861578aa8f760739c84d493c953d4bfd4693c6450df385418e895a",
		"child":  "sha256:e145e61ff50675b5f85ea94e458ccc7006a0223385eaa2a4af834ccba0dccacd",
	} {
		shown, err := os.ReadFile("testdata/v1/shown/" + name + ".toml")
		assert.NoError(t, err)
		written, err := config.Profile(name)
		assert.NoError(t, err)
		for _, profile := range []*Profile{written, parse(t, string(shown))} {
			if profile.Digest() != digest {
				t.Errorf("%s has the digest %s:\n%s", name, profile.Digest(), cmp.Diff(string(shown), string(profile.TOML())))
			}
		}
	}
}
