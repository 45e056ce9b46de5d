//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

func TestCommandsListGuardsCreateAndExec(t *testing.T) {
	written := harness.DefaultProfile("default", `[commands]
allow = ["sleep", "/bin/echo", { path = "ls", args = ['/[a-z]+'] }, { path = "sh", args = ['-c', 'printf .*'] }]`)
	written[configPath] += "allowed_profiles = [\"default\"]\n"
	b := newBed(t, written)
	limited, free := b.Idle(t), b.Idle(t, harness.Profile("default"))
	for _, id := range []string{limited, free} {
		b.Exec(id, "sh", "-c", `printf '#!/bin/sh\necho planted' >/tmp/echo; chmod +x /tmp/echo`).OK(t)
		b.Exec(id, "/etc/../bin/ls", "/tmp").Prints(t, "echo")
	}
	for _, command := range []string{"id", "ls -l /tmp", "/tmp/echo", "/bin/../tmp/echo", "/bin/busybox id"} {
		b.Exec(free, strings.Fields(command)...).OK(t)
		b.Exec(limited, strings.Fields(command)...).Fails(t, "bellglass refused an exec", "commands: ")
	}
	b.Nerdctl("exec", "--env=PATH=/tmp:/bin", free, "echo", "real").Prints(t, "planted")
	b.Nerdctl("exec", "--env=PATH=/tmp:/bin", limited, "echo", "real").Prints(t, "real")
	b.NerdctlRun(busybox, "id").Fails(t, "bellglass refused container", `add "id" to commands.allow`)
}

func TestOPADecidesEachCreateAndExec(t *testing.T) {
	b := newBed(t, files{"/etc/caller.rego": `package bellglass
reasons contains concat(" ", [input.action, input.name, input.image, input.profile, input.trace, input.cwd, format_int(input.uid, 10)]) if input.args == ["whoami"]`,
	}, harness.Busybox().With("bellglass.test/work:1", harness.File{Path: "/workspace/a/file", Content: "text"}))
	// Without the flag it would look for a newer release.
	opa, err := b.Service("opa", "run", "--server", "--skip-version-check", "--addr=unix:///run/opa.sock", "--addr=127.0.0.1:8181",
		harness.Repo("docs/examples/policy.rego"), "/etc/caller.rego")
	assert.NoError(t, err)
	harness.Eventually(t, func() error { return b.Run("test", "-S", "/run/opa.sock").Failure() })
	assert.NoError(t, b.SetBaseline())
	idle := func(flags ...string) string {
		return b.Detach(t, append(flags, "--workdir=/workspace", "bellglass.test/work:1", "sleep", "3600")...)
	}
	free := idle()
	const validator = "version = 1\n[validator]\ntimeout = \"30s\"\nurl = \"http://localhost:8181/v1/data/bellglass/decision\"\n"
	assert.NoError(t, b.WriteFile(configPath, validator))
	b.NerdctlRun(busybox, "echo", "--limit=10").Prints(t, "--limit=10")
	b.NerdctlRun(busybox, "echo", "--limit=1000000").Fails(t, "bellglass refused container", "validator: --limit may be at most 1000, not 1000000")

	assert.NoError(t, b.WriteFile(configPath, strings.Replace(validator, "localhost:8181", "opa", 1)+"socket = \"/run/opa.sock\"\n"))
	guarded := idle("--name=agent")
	b.Exec(guarded, "cat", "a/../a/file").Prints(t, "text")
	for command, reason := range map[string]string{
		"echo --limit 1000000":         "--limit may be at most",
		"cat a/../../etc/passwd":       "climbs out of /workspace",
		"cat /workspace/../etc/passwd": "climbs out of /workspace",
		"whoami":                       "exec agent bellglass.test/work:1 default call-1 /workspace 1001",
	} {
		run := func(id string) harness.Result {
			return b.Nerdctl(append([]string{"exec", "--env=TRACEPARENT=call-1", id}, strings.Fields(command)...)...)
		}
		run(free).OK(t)
		run(guarded).Fails(t, "bellglass refused an exec", reason)
	}

	// It is also asked about the command that our own program would start.
	b.Nerdctl("exec", "--env=TRACEPARENT=call-2", guarded, "/.bellglass/bellglass-init", "spawn", "whoami").Fails(t, "validator: exec agent bellglass.test/work:1 default call-2")

	opa.Kill()
	b.Exec(guarded, "true").Fails(t, "validator: the policy server gave no decision", "/run/opa.sock")
	b.NerdctlRun(busybox, "true").Fails(t, "validator: the policy server gave no decision")
}
