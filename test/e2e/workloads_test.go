//go:build e2e

package e2e

import (
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

// One test, since the Debian image is slow to import.
func TestAgentWork(t *testing.T) {
	b := newBed(t, allowProjects, harness.Debian())
	bash := func(script string, flags ...string) harness.Result {
		return b.NerdctlRun(append(flags, harness.DebianImage, "bash", "-euxo", "pipefail", "-c", script)...)
	}

	scripts, err := txtar.ParseFile("testdata/workloads.txtar")
	assert.NoError(t, err)
	if len(scripts.Files) == 0 {
		t.Fatal("there is no script")
	}
	for _, script := range scripts.Files {
		t.Run(script.Name, func(t *testing.T) {
			bash("cd $(mktemp -d)\n" + string(script.Data)).OK(t)
		})
	}

	t.Run("uid-unknown-to-the-image", func(t *testing.T) {
		bash(`test "$(whoami)" = "$(node -p 'os.userInfo().username')"
			cd; git init -q; git commit -q --allow-empty -m first; id -u`, "--user=4321").Prints(t, "4321")
	})

	t.Run("git-in-a-host-folder", func(t *testing.T) {
		const project = "/var/lib/projects/repository"
		makeFolder(t, b, project, "1000:1000", "700")
		b.Runc().NerdctlRun("--user=1000:1000", "--volume="+project+":/work", harness.DebianImage, "git", "init", "-q", "/work").OK(t)
		bash(`cd /work; echo new >new; git status --short; git add .; git commit -qm first
			git clone -q /work /tmp/copy; cat /tmp/copy/new`, "--volume="+project+":/work").Prints(t, "?? new\n?? old\nnew")
		assert.Equal(t, "the owners", b.Host(t, "find "+project+" -printf '%U:%G\\n' | sort -u"), "1000:1000")
	})

	t.Run("python-under-the-tight-profiles", func(t *testing.T) {
		const snippet = "import asyncio; asyncio.run(asyncio.to_thread(print, 6 * 7))"
		for _, name := range []string{"strict", "single-program"} {
			b.NerdctlRun(harness.Profile(name), harness.DebianImage, "python3", "-c", snippet).Prints(t, "42")
		}
	})
}
