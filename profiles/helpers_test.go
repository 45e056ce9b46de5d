package profiles

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/test/assert"
)

const header = "version = 1\n"

// install writes files into a private folder and returns config.toml's path.
func install(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "etc")
	assert.NoError(t, os.MkdirAll(filepath.Join(dir, "profiles"), 0o755))
	assert.NoError(t, os.WriteFile(filepath.Join(dir, "config.toml"), []byte(header), 0o644))
	for name, text := range files {
		assert.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return filepath.Join(dir, "config.toml")
}

func load(t *testing.T, files map[string]string) *Config {
	t.Helper()
	config, err := LoadConfig(install(t, files))
	assert.NoError(t, err)
	return config
}

func parse(t *testing.T, text string) *Profile {
	t.Helper()
	profile, err := DefaultConfig().ParseProfile("p.toml", []byte(text))
	assert.NoError(t, err)
	return profile
}

// wantError checks that err is an *Error with a hint and holds every part.
func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if flaw, ok := errors.AsType[*fault.Error](err); !ok || flaw.Hint == "" {
		t.Fatalf("got %v, want an *Error with a hint and %q", err, parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("%q lacks %q", err, part)
		}
	}
}
