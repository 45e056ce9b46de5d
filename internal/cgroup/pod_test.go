package cgroup

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
)

func TestPodsCgroupIsKnownUnderEitherDriver(t *testing.T) {
	for name, want := range map[string]bool{"podab-12": true, "kubepods-burstable-podab_12.slice": true, "podab-123": false, "burstable": false} {
		assert.Equal(t, name, isPods(name, "ab-12"), want)
	}
}

func TestNoLimitIsKnownInEitherVersion(t *testing.T) {
	file := filepath.Join(t.TempDir(), "limit")
	assert.Equal(t, "a missing file", readLimit(file), 0)
	for content, want := range map[string]int64{"max": Unlimited, "max 100000": Unlimited, "-1": Unlimited, "9223372036854771712": Unlimited, "50000 100000": 50000} {
		assert.NoError(t, os.WriteFile(file, []byte(content+"\n"), 0o600))
		assert.Equal(t, content, readLimit(file), want)
	}
}
