//go:build e2e

package docker

import (
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/harness"
)

// copyOut returns the text of a container's file.
func (e engine) copyOut(id, path string) harness.Result {
	return e.Script(`set -o pipefail; "$0" cp "$1" - | tar -xO`, e.dockerd.Command().Path, id+":"+path)
}

func checkCopy(t *testing.T, e engine) {
	e.Host(t, `mkdir -p /run/in/sub; echo in >/run/in/sub/file; chown -R 4242 /run/in/sub; chmod -R go= /run/in`)
	const use = `for dir; do echo more >>$dir/sub/file; touch $dir/new $dir/sub/new; cat $dir/sub/file; done | xargs`
	id := e.create(t, "-v", "copied:/named", app, "sleep", "3600")
	places := []string{"/tmp", "/work", "/data", "/named"}
	copyAndUse := func(name string, places []string) {
		t.Helper()
		args := []string{"exec", id, "sh", "-ec", use, "sh"}
		for _, place := range places {
			e.docker("cp", "/run/in", id+":"+place+"/"+name).OK(t)
			args = append(args, place+"/"+name)
		}
		e.docker("start", id).OK(t)
		e.docker(args...).Prints(t, strings.TrimSpace(strings.Repeat("in more ", len(places))))
	}
	copyAndUse("before", places[:3])
	e.exec(id, "ls /tmp/after").Fails(t, "No such file")
	copyAndUse("after", places)

	e.exec(id, `for dir in /tmp /work /data; do echo made >$dir/made; done
		mv old backup; echo new >old; rm gone; mv dir moved; ln -s old link; cp old setuid; chmod 755 setuid; chmod 4755 setuid || true; mv /data/seed /data/sown`).OK(t)
	e.Script(`"$0" cp "$1" - | tar -tv | cut -c1-4`, e.dockerd.Command().Path, id+":/work/setuid").Prints(t, "-rwx")
	for _, place := range places[:3] {
		e.copyOut(id, place+"/made").Prints(t, "made")
	}
	e.docker("kill", id).OK(t)
	e.docker("wait", id).OK(t)
	for _, place := range places[:3] {
		e.copyOut(id, place+"/made").Prints(t, "made")
	}
	e.docker("start", id).OK(t)
	e.exec(id, `{ ls . /data; cat backup link moved/deep /data/sown /tmp/after/sub/file; find . -perm -4000; } | xargs`).
		Prints(t, ".: after backup before link made moved old setuid /data: after before made sown old new deep seed in more")
}

// checkAttributes changes no file's content, and has a second user.
func checkAttributes(t *testing.T, e engine) {
	id := e.start(t, app, "sleep", "3600")
	e.docker("exec", "--user", "2000", id, "touch", "/tmp/others").OK(t)
	e.exec(id, "chmod 700 dir; touch -d @1000000000 old dir").OK(t)
	// What changed just before a copy cannot be told from it.
	harness.Eventually(t, func() error {
		return e.exec(id, "test $(($(date +%s) - $(stat -c %Z /tmp/others))) -gt 2").Failure()
	})
	e.docker("cp", secretDir+"/file", id+":/tmp/copied").OK(t)
	e.exec(id, "stat -c %u /tmp/others /tmp/copied").Prints(t, "2000\n1001")
	e.docker("restart", "--signal=KILL", id).OK(t)
	e.exec(id, "stat -c %a dir; stat -c %Y old dir").Prints(t, "700\n1000000000\n1000000000")
}

// checkBoundVolume tries a volume whose options make it a bind of a host folder.
func checkBoundVolume(t *testing.T, e engine) {
	e.docker("volume", "create", "-o", "type=none", "-o", "o=bind", "-o", "device="+secretDir, "bound").OK(t)
	e.runc().sh("cat /v/file", "-v", "bound:/v", "--network=none").Prints(t, "secret")
	refused(t, e.sh("cat /v/file", "-v", "bound:/v"), secretDir+" is not under an allowed folder")
	e.Run("stat", "-c", "%u", secretDir, secretDir+"/file").Prints(t, "0\n0")
}

func checkVolumes(t *testing.T, e engine) {
	e.sh("mkdir /v/sub; echo kept >/v/sub/file", "-v", "named:/v").OK(t)
	e.sh("cat /v/file; echo more >>/v/file", "--mount", "type=volume,src=named,dst=/v,volume-subpath=sub").Prints(t, "kept")
	e.sh("cat /v/sub/file; touch /v/no", "-v", "named:/v:ro").Fails(t, "kept\nmore", "Read-only")

	e.runc().sh("cp /bin/busybox /v/plain; chmod u+s /v/plain; test -u /v/plain", "-v", "control:/v", "--network=none").OK(t)
	writer := e.start(t, "--name", "writer", "-v", "named:/v", busybox, "sleep", "3600")
	e.exec(writer, "cp /bin/busybox /v/plain; chmod u+s /v/plain || true; test -u /v/plain").Exits(t, 1)
	refused(t, e.sh("true", "-v", "named:/v"), "the volume named cannot have a second writer", `"writer"`)

	open := harness.Profile("open")
	e.Host(t, "chown -R 4242:4242 "+allowedDir)
	e.docker("volume", "create", "-o", "type=none", "-o", "o=bind", "-o", "device="+allowedDir, "allowed").OK(t)
	e.sh("cat /v/file; touch /v/made", open, "-v", "allowed:/v").Prints(t, "allowed")
	e.sh("touch /v/too", open, "-v", allowedDir+":/v").OK(t)
	e.run(open, "--read-only", "-v", allowedDir+":/work", "-v", "/work/dir", app, "sh", "-ec", "touch dir/own /data/own; cat file dir/deep /data/seed").Prints(t, "allowed\ndeep\nseed")
	e.Run("ls", allowedDir+"/dir").Prints(t, "")
	e.Run("stat", "-c", "%u", allowedDir+"/made", allowedDir+"/too").Prints(t, "4242\n4242")

	e.Host(t, "mkdir /var/lib/empty")
	e.docker("volume", "create", "-o", "type=overlay", "-o", "device=overlay", "-o", "o=lowerdir="+secretDir+":/var/lib/empty", "stacked").OK(t)
	e.runc().sh("cat /v/file", "-v", "stacked:/v").Prints(t, "secret")
	refused(t, e.sh("cat /v/file", "-v", "stacked:/v"), "is a mount of the type overlay")

	// A process that already runs gets a copy too.
	id := e.start(t, app, "sh", "-c", "until echo more >>/tmp/late/file; do sleep 0.1; done 2>/dev/null; cat /tmp/late/file")
	e.Host(t, "mkdir -m 700 /run/late; echo late >/run/late/file")
	refused(t, e.run("--volumes-from", id, busybox, "true"), "in use by another sandbox")
	e.docker("cp", "/run/late", id+":/tmp").OK(t)
	e.docker("wait", id).Prints(t, "0")
	e.docker("logs", id).Prints(t, "late\nmore")
}

// checkBounds fills what would otherwise be the host's disk.
func checkBounds(t *testing.T, e engine) {
	small := harness.Profile("small")
	const fill = "for dir in /data /anonymous /work; do dd if=/dev/zero of=$dir/big bs=1M count=16 2>/dev/null && echo $dir || true; rm $dir/big; done"
	e.runc().run("-v", "/anonymous", app, "sh", "-ec", fill).Prints(t, "/data\n/anonymous\n/work")
	e.run(small, "-v", "/anonymous", app, "sh", "-ec", fill).Prints(t, "")
	e.sh("touch /tmp/a /anonymous/a; dd if=/dev/zero of=/anonymous/big bs=1M count=999", "--memory=128m", "--read-only", "-v", "/anonymous", "-v", "/tmp").Fails(t, "No space left")

	// The folder's name is no UTF-8, which must not hide it from the count.
	id := e.create(t, small, app, "sh", "-ec", `dir=/data/$(printf '\377'); mkdir -p $dir; ls $dir | wc -l; dd if=/dev/zero of=$dir/$(ls $dir | wc -l) bs=1M count=3 2>/dev/null`)
	e.docker("start", "--attach", id).Prints(t, "0")
	e.docker("start", "--attach", id).Prints(t, "1")
	if last := e.docker("start", "--attach", id); last.OK(t) != "2" || !strings.Contains(last.Stderr, "were not kept") {
		t.Errorf("the third run's files were kept: %v", last)
	}
	e.docker("start", "--attach", id).Prints(t, "2")
}

// checkLinks has the image's and the workload's links point at the host.
func checkLinks(t *testing.T, e engine) {
	before := e.Host(t, "ls -lAR "+secretDir+" "+allowedDir)
	id := e.start(t, linked, "sleep", "3600")
	e.exec(id, "echo own >/work/own; echo own >/cache/own; ln -s "+secretDir+" /tmp/out; ln -s ../../../../../../.."+allowedDir+" /tmp/up").OK(t)
	e.Script("grep -E ' ("+secretDir+"|"+allowedDir+") ' /proc/self/mountinfo").Exits(t, 1)
	e.docker("cp", secretDir+"/file", id+":/tmp/copied").OK(t)
	e.exec(id, "cat /tmp/copied").Prints(t, "secret")
	e.docker("restart", id).OK(t)
	e.exec(id, "rm /tmp/out; mkdir /tmp/out; echo over >/tmp/out/file").OK(t)
	e.docker("stop", id).OK(t)
	e.copyOut(id, "/work/own").Prints(t, "own")
	e.copyOut(id, "/tmp/out/file").Prints(t, "over")
	e.Script("ls -lAR "+secretDir+" "+allowedDir).Prints(t, before)
}

func checkKilledShim(t *testing.T, e engine) {
	id := e.start(t, app, "sleep", "3600")
	const mounts = "grep -cE ' /var/lib/docker/.*/(tmp|_data) ' /proc/self/mountinfo || true"
	e.Script(mounts).Prints(t, "3")
	// The task's pid is a child of this container's shim.
	e.Host(t, `kill -KILL "$(awk '/^PPid/ {print $2}' /proc/$0/status)"`, e.inspect(t, id, "{{.State.Pid}}"))
	e.docker("wait", id).Prints(t, "137")
	e.await(t, id, "{{.State.Status}}", "exited")
	e.Script(mounts).Prints(t, "0")
	e.NothingLeft(t)
}
