//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

func TestAuditHidesNoProgramThatGVisorCannotReport(t *testing.T) {
	b := newBed(t, nil)
	b.Sh(`
		PATH=/none:/nor:$PATH /bin/env true
		/bin/env no-such-program || :
		X=$(printf '\351') /bin/sh -c :
		X=$(printf '\351') guest syscall 0,-1
		/bin/true "$(printf '\351')"
		large=$(printf %100000s); A=$large B=$large C=$large /bin/uname
		/bin/date; true`).OK(t)
	var programs []string
	for _, r := range b.AuditRecords(t) {
		switch {
		case r.Event != audit.Program:
		case r.Unreported:
			programs = append(programs, fmt.Sprintf("%d:(%s)", r.Parent, r.Path[strings.LastIndex(r.Path, "/")+1:]))
		default:
			programs = append(programs, r.Args[0])
		}
	}
	wantEvents(t, programs, "sh", "/bin/env", "true", "/bin/env", "1:(sh)", "1:(guest)", "1:()", "1:(uname)", "/bin/date")
}

func TestAuditKeepsNoSecret(t *testing.T) {
	b := newBed(t, nil)
	id := b.Idle(t, "--env=API_TOKEN=hidden-1", "--env=GREETING=shown-1")
	b.Nerdctl("exec", "--env=DATABASE_URL=postgres://me:hidden-2@db", id, "sh", "-c", `
		/bin/echo $API_TOKEN $GREETING $DATABASE_URL -H "Authorization: Bearer hidden-3"
		made=$(echo 4-neddih | rev); PAD=$(printf %30000s) OWN_SECRET=$made /bin/echo "$(printf %2030s)$made$made"
		true`).OK(t)
	b.Nerdctl("exec", "--env=PASSWORD=hidden-5", "--env=BELLGLASS_TIMEOUT=hidden-5", id, "echo", "hidden-5").Fails(t, "refused")
	log := b.Host(t, "cat "+harness.AuditDir+"/*.jsonl")
	assert.Contains(t, log, `"/bin/echo","***","shown-1","postgres://me:***@db","-H","Authorization: Bearer ***"`, `   ***"]`, `"refusal"`)
	if strings.Contains(log, "hidden") {
		t.Errorf("the log holds a secret:\n%s", log)
	}
}
