//go:build e2e

package e2e

import (
	"io/fs"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

// writeAndRun is a script that runs a program from the folder in $DIR.
const writeAndRun = `printf '#!/bin/sh\necho ran\n' >$DIR/program; chmod +x $DIR/program; $DIR/program`

func TestScratchIsWritableAndRunsPrograms(t *testing.T) {
	b := newBed(t, nil)
	b.Sh("for DIR in /tmp $HOME; do "+writeAndRun+"; done; touch /var/tmp/file /dev/shm/file").Prints(t, "ran\nran")
}

func TestImageCannotBeChanged(t *testing.T) {
	const open = "bellglass.test/open:1"
	b := newBed(t, nil, harness.Busybox().With(open,
		harness.File{Path: "/open", Mode: fs.ModeDir | 0o777},
		harness.File{Path: "/open/file", Mode: 0o666, UID: 1001, GID: 1001}))
	for _, script := range []string{"touch /open/new", "echo changed >/open/file", "rm /open/file"} {
		b.Runc().NerdctlRun("--user=1001", open, "sh", "-c", script).OK(t)
		b.NerdctlRun("--user=1001", open, "sh", "-c", script).Fails(t, "Read-only file system")
	}
}

func TestSetuidProgramGainsNothing(t *testing.T) {
	const setuid = "bellglass.test/setuid:1"
	b := newBed(t, nil, harness.Busybox().With(setuid,
		harness.File{Path: "/setuid-guest", Mode: fs.ModeSetuid | 0o755, From: harness.Tool("bin/guest")}))
	becomeRoot := []string{"--user=1234", setuid, "/setuid-guest", "syscall", call(unix.SYS_SETUID, 0)}
	b.Runc().NerdctlRun(becomeRoot...).Prints(t, "ok")
	b.NerdctlRun(becomeRoot...).Prints(t, "EPERM")
}

func TestUserHasANameAndAHome(t *testing.T) {
	b := newBed(t, nil)
	const script = `touch ~/file; echo $(id -u) $(whoami)`
	b.Sh(script+" $HOME").Prints(t, "1001 sandbox /root")
	b.Sh(script, "--user=4321").Prints(t, "4321 sandbox")
	b.Sh(script, "--user=nobody").Prints(t, "65534 nobody")
	b.Exec(b.Idle(t), "sh", "-ec", script+" $HOME").Prints(t, "1001 sandbox /root")
}

func TestOwnNamesResolve(t *testing.T) {
	b := newBed(t, nil)
	// hostname -i resolves the name; nothing listens on the port.
	const script = "hostname -i >/dev/null; wget -q http://localhost:1/ 2>&1 | grep -o refused"
	b.Sh(script).Prints(t, "refused")
	b.CtrRun(busybox, "named", "sh", "-ec", script).Prints(t, "refused")
}

func TestImageWithNoFolders(t *testing.T) {
	const bare = "bellglass.test/bare:1"
	b := newBed(t, nil, harness.Image{Name: bare, Files: []harness.File{{Path: "/probe", From: harness.Repo("bin/bellglass-probe")}}})
	wantControls(t, b.NerdctlRun(bare, "/probe", "--json"), true)
	wantControls(t, b.CtrRun(bare, "bare", "/probe", "--json"), true)
}

// The shim reads the image's /etc/passwd as the host's root.
func TestImageLinksDoNotLeadToHostFiles(t *testing.T) {
	const linked = "bellglass.test/linked:1"
	b := newBed(t, files{"/var/lib/private": "private:x:5:5:host only:/:/bin/sh\n"}, harness.Busybox().With(linked,
		harness.File{Path: "/etc/passwd", Link: "/var/lib/private"},
		harness.File{Path: "/etc/group", Link: "../../../../../../../../../var/lib/private"}))
	result := b.NerdctlRun(linked, "sh", "-c", "cat /etc/passwd /etc/group")
	assert.NoError(t, result.Err)
	if assert.Missing(result.Stdout+result.Stderr, "host only") == nil {
		t.Fatalf("a host file was copied in: %v", result)
	}
	if result.Status != 0 {
		result.Fails(t, "bellglass refused")
	}
}

func TestImageVolumes(t *testing.T) {
	declaring := harness.Busybox().With("bellglass.test/volumes:1",
		harness.File{Path: "/usr/open", Mode: fs.ModeDir | 0o777},
		harness.File{Path: "/data", Mode: fs.ModeDir | 0o755})
	declaring.Config.Volumes = map[string]struct{}{"/usr": {}, "/data": {}}
	b := newBed(t, nil, declaring)

	b.Runc().NerdctlRun(declaring.Name, "touch", "/usr/open/file").OK(t)
	b.NerdctlRun(declaring.Name, "touch", "/usr/open/file").Fails(t, "Read-only file system")
	b.NerdctlRun(declaring.Name, "guest", "work").Prints(t, "worked")
	// An empty one is scratch, and not the host's disk.
	const fill = "touch /data/file; dd if=/dev/zero of=/data/file bs=1M count=100"
	b.Runc().NerdctlRun("--memory=128m", declaring.Name, "sh", "-ec", fill).OK(t)
	b.NerdctlRun("--memory=128m", declaring.Name, "sh", "-ec", fill).Fails(t, "No space left")
	b.NerdctlRun("--read-only", declaring.Name, "sh", "-ec", "touch /data/file; stat -fc %T /data").Prints(t, "tmpfs")
}
