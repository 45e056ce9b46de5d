//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
)

// With the runsc that it ships, the shim starts containers and execs over
// gVisor's control socket. Any other runsc, such as a script, is run each time.
func TestTheControlSocketGivesWhatRunscGives(t *testing.T) {
	b := newBed(t, files{"/etc/runsc-logged": `#!/bin/sh
echo "$*" >>/run/runsc-calls
[ "$1" = features ] || set -- --debug --debug-log=/run/runsc-logs/ "$@"
exec runsc "$@"
`})
	flags := []string{unconfined, "--hostname=same", "--user=1234:2345", "--group-add=77", "--oom-score-adj=321"}
	direct := b.Idle(t, flags...)
	assert.NoError(t, b.WriteFile(configPath, "version = 1\n[runsc]\npath = \"/etc/runsc-logged\"\n"))
	throughRunsc := b.Idle(t, flags...)

	const describe = `grep -E '^([UG]id|Groups|Cap.*|NoNewPrivs|Seccomp.*|Umask):' /proc/self/status
id; cat /proc/self/limits; pwd; env | sort | sha256sum; ls /proc/self/fd; ip address; ip route; ip -6 route
ls /proc/$PPID 2>&1 | head -n 1`
	// Together these are more than the socket takes at once.
	large := strings.Repeat("x", 100<<10)
	var seen []string
	for _, id := range []string{direct, throughRunsc} {
		wantControls(t, b.Nerdctl("exec", "--user=0:0", "--privileged", id, "bellglass-probe", "--json"), true)
		inside := b.Nerdctl("exec", "--workdir=/var", "--env=A="+large, "--env=B="+large, "--env=C="+large, id, "sh", "-c", describe).OK(t)
		seen = append(seen, inside+b.Host(t, `cat "/proc/$0/oom_score_adj"`, b.Inspect(t, id, "State.Pid")))
	}
	if seen[0] != seen[1] || !strings.Contains(seen[0], "uid=1234") || !strings.HasSuffix(seen[0], "321") {
		t.Errorf("over the socket:\n%s\nthrough runsc:\n%s", seen[0], seen[1])
	}

	// Each took the way that it was meant to.
	b.Host(t, `grep -q " start $0" /run/runsc-calls && grep -q " exec .* $0" /run/runsc-calls`, throughRunsc)
	command := start(t, b.Command("nerdctl", "exec", direct, "sh", "-c", "echo started; exec sleep 3600"))
	awaitOutput(t, command.Printed, "started")
	b.Host(t, `! grep -qa 'runsc.*internal-pid-fil[e]' /proc/[0-9]*/cmdline`)

	for _, part := range []string{"boot", "gofer"} {
		b.Host(t, `grep -q 'Loaded precompiled seccomp' /run/runsc-logs/*"$0"*`, part)
	}
}
