//go:build e2e

package e2e

import (
	"regexp"
	"slices"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

// namesARelease matches a gVisor release, which is named for its date.
var namesARelease = regexp.MustCompile(`\b20[2-9]\d[01]\d[0-3]\d`)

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
		result := b.ctrRun(busybox, "unhardened", "echo", "it ran")
		result.Fails(t, path)
		releases := namesARelease.FindAllString(result.Stderr, -1)
		if result.Stdout != "" || len(releases) == 0 || slices.Max(releases) < "20260330" {
			t.Errorf("want the release that is needed, and no output, from %v", result)
		}
		b.nothingLeft(t)
	}
	b.host(t, "test ! -e /run/old-runsc-ran")
}

func TestRunscAbsentFromTheMachine(t *testing.T) {
	b := newBed(t, nil)
	b.host(t, `for runsc in $(which -a runsc); do mount --bind /dev/null "$runsc"; done`)
	assert.NoError(t, b.SetBaseline())
	result := b.ctrRun(busybox, "unhardened", "echo", "it ran")
	result.Fails(t, "runsc")
	if result.Stdout != "" || !namesARelease.MatchString(result.Stderr) {
		t.Errorf("want the release that is needed, and no output, from %v", result)
	}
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
	b.host(t, "ln -s "+harness.Tool("bin/gvisor-bin")+" /etc/failing/; echo none >/run/failing-verb")
	b.ctrRun(busybox, "sound", "echo", "ran").Prints(t, "ran")
	for _, verb := range []string{"create", "start"} {
		assert.NoError(t, b.WriteFile("/run/failing-verb", verb))
		b.ctrRun(busybox, verb+"-fails", "sleep", "3600").Fails(t, "runsc")
		b.nothingLeft(t)
	}
}
