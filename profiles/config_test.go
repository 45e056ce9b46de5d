package profiles

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/bellglass/bellglass/internal/daemon"
	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/test/assert"
)

const everyConfigKey = `version = 1
default_profile = "strict"
allowed_profiles = ["default"]
profile_dir = "mine"
kubelet_root = "/data/kubelet/"
allowed_hooks = ["/usr/bin/hook"]
accept_unenforced_limits = true
audit_dir = "/srv/audit"

[audit]
required = false
max_size = "8MiB"
max_total = "1GiB"

[validator]
url = "http://LocalHost:8181/v1/data/a"
timeout = "1s"

[runsc]
path = "/opt/runsc"
platform = "KVM"

[mounts]
allow = [{ path = "/home/me/src", writable = true }]

[namespaces.Team-A]
default_profile = "single-program"
allowed_profiles = []
`

func TestLoadConfig(t *testing.T) {
	got := load(t, map[string]string{"config.toml": everyConfigKey})
	want := &Config{
		Path:                   got.Path,
		Choice:                 Choice{Strict, []string{Default}},
		Namespaces:             map[string]Choice{"team-a": {SingleProgram, []string{}}},
		ProfileDir:             filepath.Join(filepath.Dir(got.Path), "mine"),
		KubeletRoot:            "/data/kubelet",
		Runsc:                  struct{ Path, Platform string }{"/opt/runsc", "kvm"},
		AllowedHooks:           []string{"/usr/bin/hook"},
		AcceptUnenforcedLimits: true,
		Audit:                  AuditLog{Dir: "/srv/audit", MaxSize: 8 * units.MiB, MaxTotal: units.GiB},
		Validator:              Validator{URL: "http://127.0.0.1:8181/v1/data/a", Timeout: time.Second},
		Mounts:                 Mounts{Allow: []HostPath{{"/home/me/src", true}}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestConfigErrors(t *testing.T) {
	for text, want := range map[string][]string{
		"audit_dir = 'logs'":                         {"config.toml:2:", "not an absolute path"},
		"[audit]\nmax_size = '1g'":                   {"raise max_total"},
		"[audit]\nmax_size = '1m'":                   {"the least is 4MiB"},
		"[validator]":                                {"the url is missing"},
		"[validator]\nurl = 'http://opa.example/v1'": {"config.toml:3:", "not a loopback address"},
		"[validator]\nurl = 'http://192.0.2.1/v1'":   {"not a loopback address"},
		"[validator]\nurl = 'https://127.0.0.1/v1'":  {"http://"},
		"[validator]\ntimeout = 'none'":              {"config.toml:3:", "at most 1m"},
		"default_profle = 'strict'":                  {`did you mean "default_profile"?`},
		"default_profile = 'biuld'":                  {"config.toml:2: default_profile: unknown profile", `did you mean "build"?`},
		"allowed_profiles = ['strict',\n'missing']":  {"config.toml:3:", "profiles/missing.toml"},
		"default_profile = 'upper'":                  {"rename", "Upper.toml"},
		"[namespaces.a]\ndefault_profile = ''":       {"config.toml:3: namespaces.a.default_profile:"},
		"[namespaces.'team-*']":                      {"not a Kubernetes namespace"},
		"[namespaces]\na = 'strict'":                 {"[namespaces.NAME]"},
		"[namespaces.a]\n[namespaces.A]":             {"also set"},
		"[runsc]\nplatform = 'ptrace'":               {"unknown platform", "systrap"},
		"[runsc]\nkubelet_root = '/k'":               {"above the first [table]"},
		"allowed_hooks = ['hook']":                   {"not an absolute path"},
		"[limits]\nmemory = '1g'":                    {"in a profile file"},
		"[mounts]\nkeep_tokens = true":               {"in a profile file"},
	} {
		t.Run(text, func(t *testing.T) {
			_, err := LoadConfig(install(t, map[string]string{"config.toml": header + text, "profiles/build.toml": header, "profiles/Upper.toml": header}))
			wantError(t, err, want...)
		})
	}
}

func TestFileCannotShadowABuiltin(t *testing.T) {
	_, err := LoadConfig(install(t, map[string]string{"profiles/strict.toml": header}))
	wantError(t, err, "strict.toml: a file cannot replace the built-in")
}

func TestNameCannotLeaveTheProfileFolder(t *testing.T) {
	_, err := load(t, map[string]string{"outside.toml": header}).Profile("../outside")
	wantError(t, err, "not a profile's name")
}

func TestCheckFindsEachBrokenFileOnce(t *testing.T) {
	config := load(t, map[string]string{
		"profiles/a.toml": header + "oops = 1", "profiles/child.toml": header + "extends = 'a'", "profiles/b.toml": "", "profiles/good.toml": header,
		"profiles/notes.txt": "not a profile", "profiles/.#good.toml": "an editor's lock",
	})
	if err := config.Check(); err == nil || strings.Count(err.Error(), "\n") != 1 {
		t.Errorf("want the faults of a and b, got %v", err)
	}
	_, err := config.Profile("good")
	assert.NoError(t, err)
}

func TestUntrustedFilesAreRefused(t *testing.T) {
	chmod := func(name string, mode fs.FileMode) func(string) error {
		return func(dir string) error { return os.Chmod(filepath.Join(dir, name), mode) }
	}
	replaceConfig := func(create func(path string) error) func(string) error {
		return func(dir string) error {
			path := filepath.Join(dir, "config.toml")
			return errors.Join(os.Remove(path), create(path))
		}
	}
	type spoiler struct {
		spoil func(dir string) error
		want  string
	}
	cases := map[string]spoiler{
		"config for all":       {chmod("config.toml", 0o646), "the file is writable by other users"},
		"config for its group": {chmod("config.toml", 0o664), "chmod go-w"},
		"config's folder":      {chmod(".", 0o777), "its folder is writable"},
		"a folder like /tmp":   {chmod(".", 0o777|fs.ModeSticky), "(hint: move the file to a private folder)"},
		"profile":              {chmod("profiles/p.toml", 0o666), "p.toml: the file is writable"},
		"profile's folder":     {chmod("profiles", 0o775), "p.toml: its folder is writable"},
		"missing":              {replaceConfig(func(string) error { return nil }), "no such file"},
		"a FIFO":               {replaceConfig(func(path string) error { return syscall.Mkfifo(path, 0o600) }), "not a regular file"},
		"a link into an open folder": {replaceConfig(func(path string) error {
			return errors.Join(os.Symlink("profiles/p.toml", path), os.Chmod(filepath.Join(filepath.Dir(path), "profiles"), 0o777))
		}), "config.toml: its folder is writable"},
	}
	if os.Geteuid() == 0 {
		cases["another user's"] = spoiler{func(dir string) error { return os.Chown(filepath.Join(dir, "config.toml"), 1234, 0) }, "another user (uid 1234)"}
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			path := install(t, map[string]string{"profiles/p.toml": header})
			use := func() error {
				config, err := LoadConfig(path)
				if err != nil {
					return err
				}
				return config.Check()
			}
			assert.NoError(t, use())
			assert.NoError(t, c.spoil(filepath.Dir(path)))
			wantError(t, use(), c.want)
		})
	}
}

func TestFindConfig(t *testing.T) {
	fromOptions, fromEnv, home := install(t, nil), install(t, nil), t.TempDir()
	expect := func(optionsPath, want string) {
		t.Helper()
		config, err := FindConfig(optionsPath, true)
		assert.NoError(t, err)
		if config.Path != want {
			t.Errorf("found %q, want %q", config.Path, want)
		}
	}
	t.Setenv(daemon.ConfigEnv, "")
	t.Setenv("XDG_CONFIG_HOME", home)
	expect("", "")

	own := filepath.Join(home, "bellglass", "config.toml")
	assert.NoError(t, os.Mkdir(filepath.Dir(own), 0o755))
	assert.NoError(t, os.Symlink("real.toml", own))
	_, err := FindConfig("", true)
	wantError(t, err, "no such file")
	assert.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(own), "real.toml"), []byte(header), 0o644))
	expect("", own)

	t.Setenv(daemon.ConfigEnv, fromEnv)
	expect("", fromEnv)
	expect(fromOptions, fromOptions)

	if _, err := FindConfig(fromOptions+".gone", true); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a named file that is missing gave %v", err)
	}
	_, err = FindConfig("config.toml", true)
	wantError(t, err, "not absolute")
}
