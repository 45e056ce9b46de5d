//go:build e2e

package kube

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/test/assert"
)

func TestTraceLeadsFromKubectlExecToAGrandchildsDenial(t *testing.T) {
	c, n := shared(t, enforced)
	agent := n.Start(manifest{Name: "agent", Annotations: profile("audited") + ", io.bellglass.trace: task-7",
		Spec: "containers: [{name: a, image: busybox:1}, {name: tools, image: busybox:1}]"})
	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	// The child drops the variable: descent counts, not the workload's word.
	script := fmt.Sprintf(`unset TRACEPARENT; /bin/ash -c "guest syscall %d; true"; exit 3`, unix.SYS_PTRACE)
	n.Kubectl("exec", "agent", "-c", "tools", "--", "env", "TRACEPARENT=00-"+trace+"-00f067aa0ba902b7-01", "/bin/sh", "-c", script).Exits(t, 3)
	n.Kubectl("exec", "agent", "-c", "a", "--", "true").OK(t)

	var traced, untraced []string
	programs := map[int]string{}
	for _, r := range c.AuditRecords(t) {
		if r.Pod != (audit.Pod{Namespace: n.Name, Name: "agent", UID: agent.Metadata.UID}) {
			continue
		}
		line := string(r.Event)
		switch r.Event {
		case audit.Program:
			line = strings.TrimSpace(programs[r.Parent] + " starts " + r.Args[0])
			programs[r.PID] = r.Args[0]
		case audit.Denied:
			line = programs[r.PID] + " is denied " + r.Syscall
		case audit.Exit:
			line = fmt.Sprint("exit ", *r.Status)
		}
		if r.Trace == trace {
			traced = append(traced, r.Name+": "+line)
		} else if r.Exec != "" {
			untraced = append(untraced, r.Trace+" "+r.Name+": "+line)
		}
	}
	for _, story := range []struct{ got, want []string }{
		{traced, []string{"tools: exec", "tools: starts env", "tools: starts /bin/sh", "tools: /bin/sh starts /bin/ash",
			"tools: /bin/ash starts guest", "tools: guest is denied ptrace", "tools: exit 3"}},
		{untraced, []string{"task-7 a: exec", "task-7 a: starts true", "task-7 a: exit 0"}},
	} {
		if !slices.Equal(story.got, story.want) {
			t.Errorf("the log tells %q, want %q", story.got, story.want)
		}
	}
	assert.Contains(t, c.Run("/usr/local/bin/bellglass", "why", n.Name+"/agent").OK(t), "ptrace, once, by guest")
}
