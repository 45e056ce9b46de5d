package e2b

import (
	"errors"
	"testing"

	"github.com/bellglass/bellglass/sandbox"
	"github.com/bellglass/bellglass/test/assert"
)

func TestNoSandboxCanRewriteTheProfile(t *testing.T) {
	dir := t.TempDir()
	isRefused := func(o sandbox.Options) bool {
		o.Profile = dir + "/job.toml"
		return errors.Is((&Config{Options: o}).checkMounts(), sandbox.ErrRefused)
	}
	assert.Equal(t, "in the workspace", isRefused(sandbox.Options{Workspace: dir}), true)
	assert.Equal(t, "in a writable mount", isRefused(sandbox.Options{Mounts: []sandbox.Mount{{Source: dir, Writable: true}}}), true)
	assert.Equal(t, "in a read-only mount", isRefused(sandbox.Options{Mounts: []sandbox.Mount{{Source: dir}}}), false)
	assert.Equal(t, "beside the workspace", isRefused(sandbox.Options{Workspace: dir + "/work"}), false)
}
