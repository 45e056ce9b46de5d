//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

func recordingDenials() files {
	return harness.DefaultProfile("default", "[audit]\nsyscalls = \"denied\"")
}

// story tells the records that keep selects, a few words for each.
func story(t *testing.T, b harness.Bed, keep func(audit.Record) bool) (lines []string) {
	t.Helper()
	programs := map[int]string{}
	for _, r := range b.AuditRecords(t) {
		if !keep(r) {
			continue
		}
		line := string(r.Event)
		switch r.Event {
		case audit.Program:
			line = strings.TrimSpace(programs[r.Parent] + " starts " + r.Args[0])
			programs[r.PID] = r.Args[0]
		case audit.Denied:
			line = fmt.Sprintf("%s is denied %s x%d", programs[r.PID], r.Syscall, r.Count)
		case audit.Exit:
			line = fmt.Sprintf("%s %d", r.Reason, *r.Status)
		case audit.Refusal:
			line = "refused: " + string(r.Reasons[0].Rule)
		}
		lines = append(lines, line)
	}
	return lines
}

func traced(id string) func(audit.Record) bool {
	return func(r audit.Record) bool { return r.Trace == id }
}

func TestTraceLeadsFromAnExecToItsGrandchildsDenial(t *testing.T) {
	b := newBed(t, recordingDenials())
	id := b.Idle(t, "--name=agent", "--annotation=io.bellglass.trace=task")
	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	// The child drops the variable: descent counts, not the workload's word.
	script := fmt.Sprintf(`unset TRACEPARENT; /bin/ash -c "guest syscall %s %[1]s; true"; true`, callPtrace)
	other := start(t, b.Command("nerdctl", "exec", "--env=TRACEPARENT=other", "--env=BELLGLASS_TIMEOUT=5m", id, "sh", "-c", script))
	b.Nerdctl("exec", "--env=TRACEPARENT=00-"+trace+"-00f067aa0ba902b7-01", id, "sh", "-c", script).OK(t)
	other.Wait().OK(t)
	for _, trace := range []string{trace, "other"} {
		wantEvents(t, story(t, b, traced(trace)), "exec", "starts sh", "sh starts /bin/ash", "/bin/ash starts guest", "guest is denied ptrace x2", "exited 0")
	}
	b.Exec(id, "true").OK(t)
	b.Nerdctl("rm", "--force", id).OK(t)
	wantEvents(t, story(t, b, traced("task")), "create", "starts sleep", "exec", "starts true", "exited 0", "killed 137")

	records := b.AuditRecords(t)
	create, exit := records[0], records[len(records)-1]
	if create.Name != "agent" || create.Profile != "custom" || len(create.Digest) != 71 || !strings.Contains(fmt.Sprint(create.Changes), "uid 0 became 1001") {
		t.Errorf("the create reads %+v", create)
	}
	if exit.Peak == nil || exit.Peak.MemoryBytes < mebibyte || exit.Peak.CPUMillis == 0 {
		t.Errorf("the exit reads %+v", exit)
	}
}

func TestAuditSaysHowEachRunEnded(t *testing.T) {
	b := newBed(t, nil)
	for trace, e := range map[string]struct {
		args   string
		status int
		want   string
	}{
		"refused": {"--privileged " + busybox + " true", 1, "refused: privileged"},
		"missing": {busybox + " no-such-program", 1, "create,not-started 127"},
		"timeout": {"--env=BELLGLASS_TIMEOUT=1 " + busybox + " sleep 600", 137, "create,starts sleep,timeout,timeout 137"},
		"memory":  {"--memory=96m " + busybox + " guest allocate 400", 137, "create,starts guest,oom,out-of-memory 137"},
	} {
		b.NerdctlRun(strings.Fields("--annotation=io.bellglass.trace="+trace+" "+e.args)...).Exits(t, e.status)
		wantEvents(t, slices.Compact(story(t, b, traced(trace))), strings.Split(e.want, ",")...)
	}
}

func shimPID(t *testing.T, b harness.Bed) string {
	t.Helper()
	processes, err := b.Processes()
	assert.NoError(t, err)
	i := slices.IndexFunc(processes, func(p harness.Process) bool { return strings.HasPrefix(p.Name, "containerd-shim") })
	if i < 0 {
		t.Fatalf("no shim among %v", processes)
	}
	return strconv.Itoa(processes[i].PID)
}

func TestAuditRecordsTheShimsDeath(t *testing.T) {
	b := newBed(t, nil)
	b.Idle(t)
	b.Host(t, "kill -9 "+shimPID(t, b))
	harness.Eventually(t, func() error {
		records := b.AuditRecords(t)
		return assert.Mismatch("the last record's reason", records[len(records)-1].Reason, wire.SandboxFailed)
	})
}

func TestNoEnvironmentValueIsKept(t *testing.T) {
	b := newBed(t, recordingDenials())
	const secret = "s3cret-value"
	id := b.Idle(t, "--env=KEY="+secret, "--env=PATH=/bin:/"+secret, "--env=HOME=/tmp/"+secret, "--env=GOPATH=/"+secret+":/usr/bin/"+secret)
	assert.Contains(t, b.Exec(id, "sh", "-c", "/bin/env; true").OK(t), secret)
	b.Exec(id, "no-such-program").Fails(t, "no-such-program") // runsc's own text quotes PATH
	b.Nerdctl("exec", "--env=BELLGLASS_TIMEOUT="+secret, id, "true").Fails(t, "refused")
	b.Host(t, `cd /run/containerd/io.containerd.runtime.v2.task/default/*/bellglass
		grep -rq `+secret+` state; test "$(stat -c %a . `+harness.AuditDir+` `+harness.AuditDir+`/*.jsonl | xargs)" = "700 700 600"`)
	b.Nerdctl("rm", "--force", id).OK(t)
	b.NothingLeft(t)
	b.Host(t, "grep -rq /bin/env "+harness.AuditDir)
	b.Run("grep", "-rl", secret, harness.AuditDir, "/run/containerd").Exits(t, 1)
}

func TestFloodLeavesTheLogBoundedAndTheShimFlat(t *testing.T) {
	written := recordingDenials()
	written[configPath] += "[audit]\nmax_size = \"4MiB\"\n"
	b := newBed(t, written)
	id := b.Idle(t)
	flood := func(trace string, programs, denials int) (anonymousKiB int) {
		// Each program becomes the next, which spares ten thousand forks.
		const chain = `[ $1 -le 1 ] || exec /bin/sh -c "$0" "$0" $(($1 - 1))`
		script := fmt.Sprintf(`/bin/sh -c '%s' '%[1]s' %d; guest repeat %d %d; true`, chain, programs, unix.SYS_PTRACE, denials)
		command := b.Command("nerdctl", "exec", "--env=TRACEPARENT="+trace, id, "sh", "-c", script)
		command.Timeout = 10 * time.Minute
		command.Run().OK(t)
		anonymousKiB, err := strconv.Atoi(b.Host(t, "awk '/RssAnon/ {print $2}' /proc/"+shimPID(t, b)+"/status"))
		assert.NoError(t, err)
		return anonymousKiB
	}
	const programs, denials = 10_000, 1_000_000
	// To keep the events would take 100 MiB; the collector's swing is a few.
	if before, after := flood("warm-up", 100, 20_000), flood("flood", programs, denials); after > before+8<<10 {
		t.Errorf("the shim grew from %d to %d KiB", before, after)
	}
	b.Nerdctl("exec", "--env=TRACEPARENT=later", id, "sh", "-c", "/bin/true; true").OK(t)
	wantEvents(t, story(t, b, traced("later")), "exec", "starts sh", "sh starts /bin/true", "exited 0")

	sum := map[audit.Event]uint64{}
	for _, r := range b.AuditRecords(t) {
		if r.Trace == "flood" || r.Event == audit.Create {
			sum[r.Event] += max(r.Count, 1)
		}
	}
	if sum[audit.Denied] != denials || sum[audit.Dropped] == 0 || sum[audit.Program]+sum[audit.Dropped] != programs+2 || sum[audit.Create]+sum[audit.Exec]+sum[audit.Exit] != 3 {
		t.Errorf("the log counts %v", sum)
	}
	logs, err := audit.List(b.Path(harness.AuditDir))
	assert.NoError(t, err)
	info, err := os.Stat(logs[0].Path)
	assert.NoError(t, err)
	if info.Size() > 4*mebibyte {
		t.Errorf("the log has %d bytes", info.Size())
	}
}

func TestWhatCannotBeRecordedDoesNotRun(t *testing.T) {
	b := newBed(t, files{configPath: "version = 1\naudit_dir = \"/run/audit\"\n"})
	b.Host(t, "mkdir /run/audit; mount -t tmpfs -o size=512k tmpfs /run/audit")
	assert.NoError(t, b.SetBaseline())
	id := b.Idle(t)
	b.Exec(id, "true").OK(t)
	b.Host(t, "cat /dev/zero >/run/audit/filler || true")
	// The first few find room that the log has in hand.
	harness.Eventually(t, func() error {
		return assert.Missing(b.Exec(id, "echo", strings.Repeat("x", 8000)).Stderr, "audit: the audit log cannot be written", "no space")
	})
	b.Exec(id, wire.Init.Inside(), "pack", strings.Repeat("x", 8000)).Fails(t, "audit: the audit log cannot be written")
	b.Sh("true").Fails(t, "audit: the audit log cannot be written")

	unusable := "version = 1\naudit_dir = \"/dev/null/audit\"\n"
	assert.NoError(t, b.WriteFile(configPath, unusable))
	b.Sh("true").Fails(t, "/dev/null", "required = false")
	for _, config := range []string{unusable + "[audit]\nrequired = false\n", "version = 1\naudit_dir = \"none\"\n"} {
		assert.NoError(t, b.WriteFile(configPath, config))
		b.Sh("echo ran").Prints(t, "ran")
	}
	b.Host(t, "test ! -e "+harness.AuditDir)
}

func TestRecordingEverySyscallKeepsTheFilter(t *testing.T) {
	b := newBed(t, harness.DefaultProfile("default", "[audit]\nsyscalls = \"all\""))
	answers(t, trySyscalls(b, nil, callMemfd, callPtrace, callTCPSocket, call(unix.SYS_SOCKET, unix.AF_PACKET, unix.SOCK_RAW)), "EFAULT", "ENOSYS", "ok", "ENOSYS")
	count := map[string]uint64{}
	for _, r := range b.AuditRecords(t) {
		count[string(r.Event)+" "+r.Syscall] += r.Count
	}
	for key, want := range map[string]uint64{"used memfd_create": 1, "used ptrace": 0, "denied ptrace": 1, "used socket": 1, "denied socket": 1} {
		assert.Equal(t, key, count[key], want)
	}
}
