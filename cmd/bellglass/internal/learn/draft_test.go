package learn

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/seccomp"
	"github.com/bellglass/bellglass/test/assert"
)

// testConfig has the profile "debug", which allows ptrace by name.
func testConfig(t *testing.T) *profiles.Config {
	t.Helper()
	dir := t.TempDir()
	assert.NoError(t, os.Chmod(dir, 0o700))
	assert.NoError(t, os.WriteFile(filepath.Join(dir, "config.toml"), []byte("version = 1\nprofile_dir = \".\"\n"), 0o600))
	assert.NoError(t, os.WriteFile(filepath.Join(dir, "debug.toml"), []byte("version = 1\n[syscalls]\nallow = [\"ptrace\"]\n"), 0o600))
	config, err := profiles.LoadConfig(filepath.Join(dir, "config.toml"))
	assert.NoError(t, err)
	return config
}

func teach(t *testing.T, config *profiles.Config, old, base string, calls ...string) (string, set) {
	t.Helper()
	d, err := newDraft(config, "job.toml", []byte(old), base)
	assert.NoError(t, err)
	d.add(setOf(calls), false)
	d.hosts["example.com"] = true
	assert.NoError(t, d.rewrite())
	profile, err := d.profile()
	assert.NoError(t, err)
	return string(d.text), allowedBy(profile.Syscalls)
}

func TestNothingBeyondTheBaseIsLearned(t *testing.T) {
	config := testConfig(t)
	for _, base := range []string{"default", "strict", "single-program", "debug"} {
		profile, err := config.Profile(base)
		assert.NoError(t, err)
		_, allowed := teach(t, config, "", base, seccomp.Syscalls()...)
		if want := allowedBy(profile.Syscalls); !slices.Equal(allowed.sorted(), want.sorted()) {
			t.Errorf("%s: gained %v and lost %v", base, allowed.without(want), want.without(allowed))
		}
	}
}

func TestInheritedCallIsLearnedOnlyIfUsed(t *testing.T) {
	config := testConfig(t)
	text, before := teach(t, config, "", "debug", "read")
	if _, after := teach(t, config, text, "", "ptrace"); before["ptrace"] || !after["ptrace"] || after["kcmp"] {
		t.Errorf("allowed %v, then %v", before, after)
	}
}

func TestMergeKeepsEdits(t *testing.T) {
	config := testConfig(t)
	text, _ := teach(t, config, "", "", "shmget")
	text = strings.Replace(text, "[egress]\n", "[egress] # mine\nmax_connections = 7\n", 1) + "deny = [\"chmod\"]\n\n# Ours.\n[limits]\ncpus = 2\n"
	merged, allowed := teach(t, config, "\ufeff"+strings.ReplaceAll(text, "\n", "\r\n"), "", "execve", "chmod")
	if !allowed["shmat"] || !allowed["execveat"] || allowed["chmod"] || allowed["semget"] {
		t.Errorf("allowed %v", allowed.sorted())
	}
	for _, kept := range []string{marker, "# mine", "max_connections = 7", "# Ours.\n[limits]\ncpus = 2\n", "example.com"} {
		if strings.Count(merged, kept) != 1 {
			t.Errorf("%q is not once in\n%s", kept, merged)
		}
	}
	if again, _ := teach(t, config, merged, ""); again != merged {
		t.Errorf("a run with nothing new made it\n%s", again)
	}
}

func TestFamiliesHoldRealCalls(t *testing.T) {
	for _, name := range slices.Concat(families...) {
		if groupOf(name) == "" {
			t.Errorf("%s is in no group", name)
		}
	}
}
