package trace

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/test/assert"
)

func TestAnAttemptIsAProgramUnlessItFailed(t *testing.T) {
	steps := map[string]message{
		"enter":    {kind: rawSyscall, syscall: unix.SYS_EXECVE, name: "sh"},
		"ask":      {kind: askedToExecute, path: "/asked"},
		"taken":    {kind: rawSyscall, syscall: unix.SYS_EXECVE, returned: true},
		"refused":  {kind: rawSyscall, syscall: unix.SYS_EXECVE, returned: true, failed: true},
		"report":   {kind: executed, path: "/reported"},
		"libc":     {kind: rawSyscall, syscall: unix.SYS_SET_TID_ADDRESS},
		"go":       {kind: rawSyscall, syscall: unix.SYS_SCHED_GETAFFINITY, secondArgument: goAffinitySize},
		"affinity": {kind: rawSyscall, syscall: unix.SYS_SCHED_GETAFFINITY, secondArgument: 128},
		"same":     {kind: threadEnded, name: "sh"},
		"renamed":  {kind: threadEnded, name: "asked"},
		"sibling":  {kind: threadEnded, name: "sh", thread: 1},
		"exit":     {kind: exited},
	}
	for story, want := range map[string]string{
		"enter ask taken enter ask taken report libc renamed exit": "/reported false;",
		"enter ask taken affinity same exit":                       "",
		"enter ask refused exit":                                   "",
		"enter ask taken enter ask taken libc libc same exit":      "/asked true;",
		"enter taken go same exit":                                 " true;",
		"enter ask taken renamed exit":                             "/asked true;",
		"enter ask taken sibling exit":                             "/asked true;",
		"taken taken exit":                                         " true; true;",
	} {
		r := newRecorder()
		r.exec(2, "call")
		r.fork(2, 3)
		for step := range strings.FieldsSeq(story) {
			m := steps[step]
			m.pid, m.thread = 3, m.thread+3
			r.handle(m, r.now)
		}
		got := ""
		for _, e := range r.records[1:] {
			assert.Equal(t, "the descent", fmt.Sprint(e.Trace, e.PID, e.Parent), "call3 2")
			got += fmt.Sprint(e.Path, " ", e.Unreported, ";")
		}
		assert.Equal(t, story, got, want)
		assert.Equal(t, "the attempts left", len(r.attempts), 0)
	}
}

func TestTheFirstOfEachProgramOutlastsTheRateLimit(t *testing.T) {
	r := newRecorder()
	r.exec(2, "flood")
	for i := range 4 * maxFirsts {
		r.handle(message{kind: executed, pid: 2, path: "/bin/busybox", args: []string{fmt.Sprint("made-up", i)}}, r.now)
	}
	before := len(r.records)
	for range 3 {
		r.handle(message{kind: executed, pid: 2, path: "/bin/curl", args: []string{"curl"}}, r.now)
	}
	assert.Equal(t, "the records of curl", len(r.records)-before, 1)
	assert.Equal(t, "the flood is bounded", before <= burstBytes/recordBytes+maxFirsts+2, true)
}

func TestAChildsOwnSecretIsMaskedBeforeTheCut(t *testing.T) {
	r := newRecorder()
	r.secrets = &audit.Secrets{}
	r.exec(2, "call")
	m, _ := parseMessage(execvePacket("x", strings.Repeat(" ", 2040)+"secret"))
	m.pid = 2
	r.handle(m, r.now)
	assert.Equal(t, "the argument", strings.TrimSpace(r.records[1].Args[1]), audit.Masked)
}
