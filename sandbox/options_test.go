package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/bellglass/bellglass/internal/daemon"
	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/sandbox/internal/task"
	"github.com/bellglass/bellglass/test/assert"
)

// offline returns a client that can only prepare requests, under a config.
func offline(t *testing.T, config string) *Client {
	dir := t.TempDir()
	path := filepath.Join(dir, "config.toml")
	assert.NoError(t, errors.Join(os.Chmod(dir, 0o700), os.WriteFile(path, []byte(config), 0o600)))
	t.Setenv(daemon.ConfigEnv, path)
	return &Client{&task.Client{Daemon: &daemon.Daemon{}}}
}

// asTheShimReads returns the profile that a shim whose default is strict makes of the options.
func asTheShimReads(t *testing.T, c *Client, o Options, g guest) *profiles.Profile {
	t.Helper()
	o.Image = "image"
	request, err := c.request(o, g)
	assert.NoError(t, err)
	config := profiles.DefaultConfig()
	config.DefaultProfile = "strict"
	profile, err := config.Select(profiles.Selection{Settings: request.Settings})
	assert.NoError(t, err)
	return profile
}

func TestDefaultTimeoutYieldsToAnyOther(t *testing.T) {
	for _, c := range []struct {
		options Options
		want    string
	}{
		{Options{}, "[BELLGLASS_TIMEOUT=1h0m0s]"},
		{Options{Timeout: 2 * time.Hour}, "[]"},
		{Options{Profile: "long.toml", ProfileText: []byte("version = 1\nlimits.timeout = '2h'")}, "[]"},
	} {
		c.options.Image = "image"
		request, err := offline(t, "version = 1").request(c.options, guest{timeout: defaultRunTimeout})
		assert.NoError(t, err)
		assert.Equal(t, "environment", fmt.Sprint(request.Env), c.want)
	}
}

func TestOptionsChangeOnlyWhatTheyName(t *testing.T) {
	const file = "version = 1\nextends = 'strict'\negress.allow = ['a.test']\naudit.syscalls = 'all'"
	dir := filepath.Join(t.TempDir(), `odd "name" \`)
	assert.NoError(t, os.Mkdir(dir, 0o700))
	for _, c := range []struct{ config, profile, text, want string }{
		{"version = 1", "", "", "strict 128 denied [b.test]"},
		{"unreadable", "", "", "strict 128 denied [b.test]"},
		{"version = 1", "default", "", "default 0 denied [b.test]"},
		{"version = 1", "./default", file, "./default 128 all [a.test b.test]"},
	} {
		o := Options{Profile: c.profile, Timeout: time.Hour, Memory: 3 << 30, CPUs: 1.5, Allow: []string{"b.test"}, Workspace: dir}
		if c.text != "" {
			o.ProfileText = []byte(c.text)
		}
		p := asTheShimReads(t, offline(t, c.config), o, guest{})
		assert.Equal(t, "profile", fmt.Sprintf("%s %d %s %v", p.Name, p.Limits.Processes, p.Audit.Syscalls, p.Egress.Allow), c.want)
		assert.Equal(t, "limits", fmt.Sprint(p.Limits.Timeout, p.Limits.Memory, p.Limits.DefaultMemory, p.Limits.CPUs), fmt.Sprint(time.Hour, 3*units.GiB, units.Size(0), 1.5))
		assert.Equal(t, "mounts", fmt.Sprint(p.Mounts.Allow), "[{"+dir+" true}]")
	}
}

func TestOurProgramJoinsOnlyAListThatExists(t *testing.T) {
	for list, want := range map[string]string{`"any"`: "[]", `["git"]`: "[{git [] } {/.bellglass/bellglass-init [] }]", `[]`: "[{/.bellglass/bellglass-init [] }]"} {
		o := Options{Profile: "p.toml", ProfileText: []byte("version = 1\ncommands.allow = " + list)}
		assert.Equal(t, list, fmt.Sprint(asTheShimReads(t, offline(t, "version = 1"), o, firstProcess).Commands.Allow), want)
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	c := offline(t, "version = 1")
	for want, o := range map[string]Options{
		"below zero":                     {Timeout: -1},
		"too few for gVisor":             {Memory: 512},
		"entry 2 of the environment":     {Env: []string{"A=b", "secret"}},
		"not an absolute path":           {Mounts: []Mount{{Source: ".", Target: "in"}}},
		"cannot read the profile a.toml": {Profile: "a.toml"},
		"has no file name":               {ProfileText: []byte("version = 1")},
		"p.toml:2: unknown key":          {Profile: "p.toml", ProfileText: []byte("version = 1\nfile = 'q.toml'")},
		"egress.allow: ":                 {Profile: "p.toml", ProfileText: []byte("version = 1"), Allow: []string{"a\"]\nb"}},
		"first process needs: clone":     {Profile: "p.toml", ProfileText: []byte("version = 1\nsyscalls.groups = []")},
	} {
		o.Image = "image"
		_, err := c.request(o, firstProcess)
		assert.Contains(t, fmt.Sprint(err), want)
		assert.Equal(t, want+" is a refusal", errors.Is(err, ErrRefused), true)
	}
}
