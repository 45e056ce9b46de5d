//go:build e2e

package docker

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/spec/invariants"
	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

func checkHardened(t *testing.T, e engine) {
	id := e.start(t, "--init", "--name", "hardened", app, "sleep", "3600")
	e.docker("exec", id, "bellglass-probe").OK(t)
	e.exec(id, "cat /proc/1/comm; whoami").Prints(t, "docker-init\nsandbox")
	missing := e.docker("exec", id, "missing")
	assert.Contains(t, missing.Stdout+missing.Stderr, "executable file not found")
	// Docker 26 writes 126 itself, before or after it hears of our status.
	if missing.Status != 126 || !strings.HasPrefix(e.docker("info", "--format", "{{.ServerVersion}}").OK(t), "26.") {
		missing.Exits(t, 127)
	}

	// What was learned of the image's owners lies beside the image, for the next container.
	e.Script(`find /var/lib/docker/overlay2 /var/lib/containerd/*.overlayfs/snapshots -maxdepth 2 -name 'bellglass-owners-*' -printf '%h\n' 2>/dev/null |
		while read -r layer; do cat "$layer"/*/work/old; done`).Prints(t, "old")

	bundle := "/run/containerd/io.containerd.runtime.v2.task/moby/" + id
	var given specs.Spec
	assert.NoError(t, json.Unmarshal([]byte(e.Read(t, bundle+"/config.json")), &given))
	profile, err := profiles.DefaultConfig().Profile(profiles.Default)
	assert.NoError(t, err)
	if broken := invariants.Check(&given, invariants.Context{Bundle: bundle, Profile: profile}); len(broken) > 0 {
		t.Errorf("the spec breaks %v", broken)
	}

	assert.Contains(t, e.Run("bellglass", "why", "hardened").OK(t), "check that the image has the program")
}

func checkStatuses(t *testing.T, e engine) {
	e.runc().run(busybox, "bellglass-probe").Exits(t, 1)
	e.sh("exit 7").Exits(t, 7)
	missing := e.run(busybox, "missing")
	missing.Exits(t, 127)
	missing.Fails(t, "missing: executable file not found")
	e.run(busybox, "/etc/group").Exits(t, 126)
	e.sh("test -t 0 && test -t 1 && echo terminal", "-t").Prints(t, "terminal")
	cat := e.dockerd.Command("run", "--rm", "-i", "--runtime", e.runtime, busybox, "cat")
	cat.Stdin = strings.NewReader("piped")
	cat.Run().Prints(t, "piped")

	id := e.start(t, "--restart", "on-failure:1", busybox, "sh", "-c", "echo ran; exit 3")
	e.await(t, id, "{{.State.Status}} {{.RestartCount}} {{.State.ExitCode}}", "exited 1 3")
	e.docker("logs", id).Prints(t, "ran\nran")
}

// checkFailedBoot has a boot fail after the create was answered, and Docker give up during one.
func checkFailedBoot(t *testing.T, e engine) {
	// Its scratch would lie on the disk of the bundles' work folders.
	const work = "/var/lib/containerd/io.containerd.runtime.v2.task"
	e.Host(t, "mount -t tmpfs tmpfs "+work)
	id := e.create(t, harness.Profile("disk"), busybox, "echo", "ran")
	e.docker("start", "--attach", id).Fails(t, "containerd keeps its data in memory")
	e.Host(t, "umount --lazy "+work)
	e.NothingLeft(t)
	e.docker("start", "--attach", id).Prints(t, "ran")

	holder := e.runc().start(t, "-p", "127.0.0.1:8080:8080", busybox, "sleep", "3600")
	e.sh("true", harness.Profile("open"), "-p", "127.0.0.1:8080:8080").Fails(t, "port is already allocated")
	e.docker("kill", holder).OK(t)
	e.NothingLeft(t)
}

func checkLife(t *testing.T, e engine) {
	id := e.start(t, "--health-cmd", "test -e /tmp/well", "--health-interval", "500ms", "--health-retries", "1", "--memory", "256m", busybox, "sleep", "3600")
	e.await(t, id, "{{.State.Health.Status}}", "unhealthy")
	e.exec(id, "touch /tmp/well; mkfifo /tmp/fifo; echo through >/tmp/fifo & cat /tmp/fifo").Prints(t, "through")
	e.await(t, id, "{{.State.Health.Status}}", "healthy")
	e.docker("exec", id, "/etc/group").Exits(t, 126)
	e.docker("exec", "--privileged", "--user", "0", id, "bellglass-probe").OK(t)

	e.docker("update", "--memory", "300m", "--memory-swap", "300m", "--cpus", "1", id).OK(t)
	if usage := e.docker("stats", "--no-stream", "--format", "{{.MemUsage}}", id).OK(t); !strings.HasSuffix(usage, "MiB / 300MiB") {
		t.Errorf("the memory is %q", usage)
	}
	e.docker("pause", id).OK(t)
	e.await(t, id, "{{.State.Status}}", "paused")
	e.docker("unpause", id).OK(t)
	e.docker("top", id).OK(t)
	e.docker("restart", id).OK(t)
	e.exec(id, "ls /tmp").Prints(t, "well")

	e.docker("stop", id).OK(t)
	e.run(e.docker("commit", id).OK(t), "ls", "/tmp").Prints(t, "well")
}

func checkFlags(t *testing.T, e engine) {
	e.sh(`id -u; id -G; df -k /dev/shm | awk 'NR==2 {print $2}'; grep db /etc/hosts; grep -c 192.0.2.9 /etc/resolv.conf; hostname`,
		"--user", "0:0", "--group-add", "0", "--group-add", "77", "--shm-size", "8m", "--add-host", "db:192.0.2.7", "--dns", "192.0.2.9", "--hostname", "box",
		"--sysctl", "net.ipv4.ip_forward=1", "--cap-add", "SYS_ADMIN", "--security-opt", "seccomp=unconfined", "--pids-limit", "64", "--ulimit", "nofile=256",
	).Prints(t, "1001\n1001 77\n8192\n192.0.2.7\tdb\n1\nbox")
	e.run("--ipc", "shareable", "--read-only", "--cap-add", "ALL", busybox, "bellglass-probe").OK(t)
	for _, profile := range []string{"strict", "disk"} {
		id := e.create(t, harness.Profile(profile), app, "sh", "-ec", "cat /data/seed >/tmp/out")
		e.docker("start", "--attach", id).OK(t)
		e.copyOut(id, "/tmp/out").Prints(t, "seed")
	}

	id := e.start(t, "--memory", "64m", busybox, "sh", "-c", "exec tail /dev/zero")
	e.await(t, id, "{{.State.Status}} {{.State.ExitCode}} {{.State.OOMKilled}}", "exited 137 true")
}

func checkRefusals(t *testing.T, e engine) {
	other := e.runc().start(t, "--name", "other", "--ipc", "shareable", busybox, "sleep", "3600")
	e.docker("network", "create", "own").OK(t)
	for flags, phrase := range map[string]string{
		"--privileged":                       "drop --privileged",
		"--network host":                     "the host's network",
		"--network container:" + other:       "joining the network",
		"--network own":                      "the network own",
		"--link other":                       "drop --link",
		"--pid host":                         "the host's PID namespace",
		"--ipc container:" + other:           "joining the IPC namespace",
		"--device /dev/null:/dev/own":        "the host device /dev/own",
		"-p 127.0.0.1::8080":                 "port 8080, which the profile does not offer",
		"-v " + secretDir + ":/s":            secretDir + " is not under an allowed folder",
		"-v /var/lib/docker/volumes:/s:ro":   "a part of Docker's own data",
		"-v /var/lib:/s:ro":                  "holds Docker's own data",
		"-v /etc/hosts:/sbin/docker-init:ro": "/etc/hosts is not under an allowed folder",
	} {
		refused(t, e.sh("true", strings.Fields(flags)...), phrase)
	}
	refused(t, e.run("-P", app, "true"), "port 8080, which the profile does not offer")
	e.run("-P", harness.Profile("open"), app, "true").OK(t)
	e.docker("network", "rm", "own").OK(t)
	// Docker keeps the host's namespace once a container has asked for it.
	e.Script("umount /run/docker/netns/default")
}

// checkPosing has each engine's caller claim to be another engine.
func checkPosing(t *testing.T, e engine) {
	e.Host(t, "mkdir -p /var/lib/fake/containers/ns/id /var/lib/fake/volumes/ns/v/_data")
	refused(t, e.sh("true", "--annotation", "nerdctl/state-dir=/var/lib/fake/containers/ns/id", "-v", "/var/lib/fake/volumes/ns/v/_data:/v"), "not under an allowed folder")
	e.run("--name", "true-name", "--annotation", "nerdctl/name=false-name", "--annotation", "io.kubernetes.cri.container-type=container",
		"--annotation", "io.kubernetes.cri.sandbox-id=other", busybox, "bellglass-probe").OK(t)
	e.Run("bellglass", "why", "true-name").OK(t)
	e.Run("bellglass", "why", "false-name").Fails(t, "has no container")

	id := e.start(t, busybox, "sleep", "3600")
	root := e.inspect(t, id, "{{.GraphDriver.Data.MergedDir}}")
	e.Nerdctl("--namespace", "moby", "run", "--rm", "--network", "none", "--runtime", harness.Bellglass,
		"-v", e.inspect(t, id, "{{.HostnamePath}}")+":/etc/hostname", "--rootfs", root, "true").Fails(t, "the root filesystem "+root+" is not under an allowed folder")
}

// checkDecoy has a runc container join the process that Docker takes for a sandbox's.
func checkDecoy(t *testing.T, e engine) {
	id := e.start(t, busybox, "sleep", "3600")
	const look = "pidof dockerd >/dev/null && echo processes; test -e /proc/1/root" + secretDir + " && echo files; echo end"
	e.runc().sh(look, "--network=none", "--cap-add=SYS_PTRACE", "--pid=host").Prints(t, "processes\nfiles\nend")
	e.runc().sh(look, "--network=none", "--cap-add=SYS_PTRACE", "--pid=container:"+id).Prints(t, "end")
	pid := e.inspect(t, id, "{{.State.Pid}}")
	e.Run("grep", "CapPrm", "/proc/"+pid+"/status").Prints(t, "CapPrm:\t0000000000000000")
	e.Host(t, `kill -KILL "$0"`, pid)
	e.docker("wait", id).Prints(t, "137")
}

func TestRemappedUsersAreRefused(t *testing.T) {
	t.Parallel()
	b := harness.New(t, harness.Options{Files: map[string]string{
		"/etc/docker/daemon.json": harness.DockerRuntimes, "/etc/subuid": "daemon:200000:65536\n", "/etc/subgid": "daemon:200000:65536\n",
	}})
	dockerd, err := b.StartDocker(harness.NewerDocker, []string{"--userns-remap=daemon"}, harness.Busybox())
	assert.NoError(t, err)
	refused(t, engine{b, dockerd, "bellglass"}.sh("true"), "user namespace")
}
