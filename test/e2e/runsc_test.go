//go:build e2e

package e2e

import (
	"regexp"
	"slices"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

// oldestSafeRunsc is written out, so that lowering the shim's own figure fails.
// Earlier releases leave execs unfiltered.
const oldestSafeRunsc = "release-20261203"

// A gVisor release is named for its date.
var releaseName = regexp.MustCompile(`release-\d{8}`)

func wantTheNeededRelease(t *testing.T, result harness.Result) {
	t.Helper()
	releases := releaseName.FindAllString(result.Stderr, -1)
	if result.Stdout != "" || len(releases) == 0 || slices.Min(releases) < oldestSafeRunsc {
		t.Errorf("want %s or a later one named, and no output, from %v", oldestSafeRunsc, result)
	}
}

func TestUnusableRunscNamesTheReleaseNeeded(t *testing.T) {
	b := newBed(t, files{
		// It lacks `runsc features`, as old releases do. A create runs no workload.
		"/etc/runsc-old": `#!/bin/sh
case "$*" in
features) exit 2 ;;
*" start "* | *" run "*) touch /run/old-runsc-ran ;;
esac
exec runsc "$@"
`,
	})
	for _, path := range []string{"/etc/runsc-missing", "/etc/runsc-old"} {
		assert.NoError(t, b.WriteFile(configPath, "version = 1\n[runsc]\npath = \""+path+"\"\n"))
		result := b.CtrRun(busybox, "unhardened", "echo", "it ran")
		result.Fails(t, path)
		wantTheNeededRelease(t, result)
		b.NothingLeft(t)
	}
	b.Host(t, "test ! -e /run/old-runsc-ran")
}

func TestRunscAbsentFromTheMachine(t *testing.T) {
	b := newBed(t, nil)
	b.Host(t, `for runsc in $(which -a runsc); do mount --bind /dev/null "$runsc"; done`)
	assert.NoError(t, b.SetBaseline())
	result := b.CtrRun(busybox, "unhardened", "echo", "it ran")
	result.Fails(t, "runsc")
	wantTheNeededRelease(t, result)
}

// runsc cannot clean up after a create that ended midway.
func TestFailedRunscLeavesNothing(t *testing.T) {
	b := newBed(t, files{
		configPath: "version = 1\n[runsc]\npath = \"/etc/failing/runsc\"\n",
		"/etc/failing/runsc": `#!/bin/sh
runsc "$@" || exit
case " $* " in *" $(cat /run/failing-verb) "*) exit 1 ;; esac
`,
	})
	b.Host(t, "ln -s "+harness.Tool("bin/gvisor-bin")+" /etc/failing/; echo none >/run/failing-verb")
	b.CtrRun(busybox, "sound", "echo", "ran").Prints(t, "ran")
	for _, verb := range []string{"create", "start"} {
		assert.NoError(t, b.WriteFile("/run/failing-verb", verb))
		b.CtrRun(busybox, verb+"-fails", "sleep", "3600").Fails(t, "runsc")
		b.NothingLeft(t)
	}
}
