package profiles

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/test/assert"
)

func TestSelect(t *testing.T) {
	const (
		listed     = "default_profile = 'strict'\nallowed_profiles = ['build']\n"
		ownDefault = listed + "[namespaces.a]\ndefault_profile = 'single-program'\n"
		ownList    = listed + "[namespaces.a]\nallowed_profiles = ['default']\n"
	)
	for name, c := range map[string]struct {
		config, namespace, requested, settings string
		want                                   string // a profile, or "only" and the allowed ones
	}{
		"nothing set":                     {want: "default"},
		"a built-in":                      {requested: "Strict", want: "strict"},
		"a file that is not listed":       {requested: "build", want: "only default strict single-program"},
		"a path":                          {requested: "../profiles/build", want: "only default strict single-program"},
		"an empty list":                   {config: "allowed_profiles = []", requested: "strict", want: "only default"},
		"a default closes the list":       {config: "default_profile = 'strict'", requested: "default", want: "only strict"},
		"the default by name":             {config: "default_profile = 'strict'", requested: "strict", want: "strict"},
		"listed":                          {config: listed, requested: "build", want: "build"},
		"a namespace's default":           {config: ownDefault, namespace: "a", want: "single-program"},
		"which closes the outer list":     {config: ownDefault, namespace: "a", requested: "build", want: "only single-program"},
		"another namespace":               {config: ownDefault, namespace: "b", requested: "build", want: "build"},
		"a namespace's list":              {config: ownList, namespace: "a", requested: "build", want: "only strict default"},
		"settings on the default":         {config: listed, settings: header, want: "strict"},
		"settings on the request":         {config: listed, requested: "build", settings: header, want: "build"},
		"settings do not open the list":   {config: listed, requested: "default", settings: header, want: "only strict build"},
		"settings may name any profile":   {settings: header + "extends = 'build'", want: "build"},
		"and then nothing else is picked": {requested: "default", settings: header + "extends = 'strict'", want: "only strict"},
		"blank settings":                  {settings: "\n", want: "default"},
	} {
		t.Run(name, func(t *testing.T) {
			config := load(t, map[string]string{"config.toml": header + c.config, "profiles/build.toml": header})
			profile, err := config.Select(Selection{Namespace: c.namespace, Requested: c.requested, Settings: []byte(c.settings)})
			var got string
			if refused, ok := errors.AsType[*NotAllowedError](err); ok {
				got = "only " + strings.Join(refused.Allowed, " ")
			} else {
				assert.NoError(t, err)
				got = profile.Name
			}
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestSettingsChangeOnlyWhatTheyName(t *testing.T) {
	got, err := DefaultConfig().Select(Selection{Requested: Strict, Settings: []byte(header + "limits.memory = '1g'")})
	assert.NoError(t, err)
	want := mustBuiltin(t, Strict).Limits
	if want.Memory = units.GiB; got.Limits != want {
		t.Errorf("got %+v, want %+v", got.Limits, want)
	}
	_, err = DefaultConfig().Select(Selection{Settings: []byte(header + "limits.memroy = '1g'")})
	wantError(t, err, "runtime options:2:")
}

func TestConfigMountsReachEveryProfile(t *testing.T) {
	config := load(t, map[string]string{
		"config.toml":     header + "default_profile = 'p'\nmounts.allow = ['/a', { path = '/b', writable = true }, '/c']",
		"profiles/p.toml": header + "mounts.allow = [{ path = '/a', writable = true }, '/b']",
	})
	for _, settings := range []string{"", header} {
		profile, err := config.Select(Selection{Settings: []byte(settings)})
		assert.NoError(t, err)
		if diff := cmp.Diff([]HostPath{{"/a", true}, {"/b", true}, {"/c", false}}, profile.Mounts.Allow); diff != "" {
			t.Error(diff)
		}
	}
}
