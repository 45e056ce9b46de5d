//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/bellglass/bellglass/internal/probe"
	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

const (
	layered = harness.LayeredImage
	memos   = "/var/lib/containerd/io.containerd.snapshotter.v1.overlayfs/snapshots/*/bellglass-owners-*"
)

func work(b harness.Bed, flags ...string) harness.Result {
	return b.NerdctlRun(append(flags, layered, "sh", "-ec", harness.LayeredWork)...)
}

func TestImageFoldersAreWritableAndTheImageStays(t *testing.T) {
	for name, e := range map[string]struct {
		env    []string
		mapped string
	}{
		"idmapped":    {nil, "0"},
		"with no map": {[]string{"BELLGLASS_NO_IDMAPPED_LAYERS=1"}, "1001"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBedWith(t, harness.Options{Images: []harness.Image{harness.Layered()}, Env: e.env})
			work(b.Runc()).Prints(t, "ok")
			work(b).Prints(t, "ok")
			assert.Equal(t, "the owner that is mapped", b.Host(t, "cat "+memos+"/owner"), e.mapped)
			work(b).Prints(t, "ok")
			b.CtrRun(layered, "by-ctr", "sh", "-ec", harness.LayeredWork).Prints(t, "ok")
			b.NerdctlRun("--user=7:8", layered, "sh", "-c", "stat -c %u main theirs/file ours | uniq").Prints(t, "7")
			b.Nerdctl("rmi", layered).OK(t)
			harness.Eventually(t, func() error { return b.Script("! ls -d " + memos).Failure() })
		})
	}
}

func TestLayersOnAnotherSnapshotter(t *testing.T) {
	b := newBed(t, nil, harness.Layered())
	work(b, "--snapshotter=native").Prints(t, "ok")
	work(b, "--snapshotter=native").Prints(t, "ok")
}

func TestLayersShowWhatWasCopiedIntoTheContainer(t *testing.T) {
	b := newBed(t, files{"/run/copied": "copied\n"}, harness.Layered())
	id := b.Container("create", layered, "sh", "-ec", "echo more >>copied; cat copied; echo more >>theirs/file").Run().OK(t)
	b.Nerdctl("cp", "/run/copied", id+":/app/copied").OK(t)
	for range 2 {
		b.Nerdctl("start", "--attach", id).Prints(t, "copied\nmore")
	}
	b.Nerdctl("rm", "--volumes", id).OK(t)
}

func TestSystemFoldersStayReadOnly(t *testing.T) {
	image := harness.Busybox().With("bellglass.test/sly:1",
		harness.File{Path: "/app", Link: "/usr/bin"}, harness.File{Path: "/var/cache", Link: "../etc"},
		harness.File{Path: "/srv/lib", Mode: fs.ModeDir | 0o777}, harness.File{Path: "/lib64", Link: "srv/lib"})
	image.Config.WorkingDir, image.Config.Volumes = "/app", map[string]struct{}{"/usr": {}, "/srv": {}}
	image.Config.Env = append(image.Config.Env, "GOPATH=/:/etc/go:/usr/local:/go", "HOME=/etc")
	b := newBed(t, nil, image)
	const script = "for dir in / /etc /usr /app /var/cache /lib64 /go; do mkdir -p $dir; touch $dir/x && echo $dir; done 2>/dev/null | xargs"
	b.Runc().CtrRun(image.Name, "control", "sh", "-c", script).Prints(t, "/ /etc /usr /app /var/cache /lib64 /go")
	b.CtrRun(image.Name, "sly", "sh", "-c", script).Prints(t, "/go")

	var report probe.Report
	assert.NoError(t, json.Unmarshal([]byte(b.NerdctlRun(image.Name, "bellglass-probe", "--json").OK(t)), &report))
	assert.Equal(t, "all that is writable", strings.Join(report.Writable, " "), "/dev/shm /go /root /run /tmp /var/tmp")
}

func TestWhereThereAreNoLayers(t *testing.T) {
	b := newBed(t, files{
		configPath:                            "version = 1\nallowed_profiles = ['strict', 'off', 'listed', 'more']\n",
		"/etc/bellglass/profiles/off.toml":    "version = 1\n[scratch]\nlayers = 'none'\n",
		"/etc/bellglass/profiles/listed.toml": "version = 1\n[commands]\nallow = ['sh', '/app/tool']\n",
		"/etc/bellglass/profiles/more.toml":   "version = 1\n[scratch]\nwritable = ['/srv']\n",
	}, harness.Layered().With(layered, harness.File{Path: "/app", Mode: fs.ModeDir | 0o777}, harness.File{Path: "/app/tool"}))
	write := func(flag, dir string) harness.Result {
		return b.NerdctlRun(flag, layered, "sh", "-c", "touch "+dir+"/new")
	}
	write("--tty=false", "/app").OK(t)
	for _, flag := range []string{"--read-only", harness.Profile("strict"), harness.Profile("off"), harness.Profile("listed")} {
		write(flag, "/app").Fails(t, "Read-only file system")
	}
	write(harness.Profile("more"), "/srv").OK(t)
	b.Sh("pwd", "--read-only", "--workdir=/not/in/image").Prints(t, "/not/in/image")

	for _, flag := range []string{"--read-only", harness.Profile("strict")} {
		b.NerdctlRun(flag, "--volume=state:/root/.config/agent", layered, "sh", "-ec", "echo kept >>~/.config/agent/s").OK(t)
	}
	b.Sh("cat /state/s", "--volume=state:/state").Prints(t, "kept\nkept")
	b.NerdctlRun("--read-only", "--volume=state:/root/.config/agent", layered, "sh", "-ec", "mkdir ~/.config/other").OK(t)
}

func TestLayersAreBounded(t *testing.T) {
	b := newBed(t, harness.DefaultProfile("default", "[scratch]\nlayers = '2MiB'"), harness.Layered())
	for _, script := range []string{
		"dd if=/dev/zero of=a bs=1k count=1200; dd if=/dev/zero of=/root/b bs=1k count=1200",
		"cd /run; touch $(seq 400); cd /app; touch $(seq 400)",
	} {
		b.Runc().NerdctlRun(layered, "sh", "-ec", script).OK(t)
		b.NerdctlRun(layered, "sh", "-ec", script).Fails(t, "No space left on device")
	}
}

// loopsOf lists the loop devices whose files are the bed's.
func loopsOf(t *testing.T, b harness.Bed) string {
	t.Helper()
	return b.Host(t, `for file in /sys/block/loop*/loop/backing_file; do grep -s "$0" $file || true; done`, "/default/"+t.Name())
}

func TestScratchOnDiskIsBoundedAndOutsideTheMemory(t *testing.T) {
	b := newBed(t, harness.DefaultProfile("default", "[scratch]\ndisk = '256MiB'"), harness.Layered())
	work(b).Prints(t, "ok")
	const fill = "dd if=/dev/zero of=/tmp/a bs=1M count=100 && dd if=/dev/zero of=/app/b bs=1M count=100"
	b.NerdctlRun("--memory=96m", layered, "sh", "-ec", fill).OK(t)
	b.NerdctlRun("--memory=96m", layered, "sh", "-ec", fill+" && cp b ~/c").Fails(t, "No space left on device")
	b.NerdctlRun("--read-only", layered, "sh", "-ec", "touch ~/a /tmp/a /var/tmp/a; bellglass-probe --disk 268435456").OK(t)

	b.Write(t, "/etc/bellglass/profiles/custom.toml", "version = 1\n[scratch]\ndisk = '900TiB'\n")
	work(b).Fails(t, "cannot reserve 900TiB of disk")
}

func TestShimKilledAtAnyStepLeavesNoMountOrLoopDevice(t *testing.T) {
	b := newBed(t, harness.DefaultProfile("default", "[scratch]\ndisk = '64MiB'"), harness.Layered())
	id := t.Name()
	run := func(user int) *harness.Command { // each user's start is a first one
		return b.Command("ctr", "run", "--detach", "--null-io", "--runtime", b.Runtime, fmt.Sprintf("--user=%d", user), layered, id, "sleep", "3600")
	}
	whole := run(1).Run()
	whole.OK(t)
	assert.Contains(t, loopsOf(t, b), id)
	killShim(t, b, id)
	const steps = 8
	for step := 0; ; step++ {
		b.NothingLeft(t)
		harness.Eventually(t, func() error { return assert.Mismatch("loop devices", loopsOf(t, b), "") })
		harness.Eventually(t, func() error { return b.Ctr("containers", "rm", id).Failure() })
		if step == steps {
			return
		}
		command := start(t, run(2+step))
		harness.Eventually(t, func() error {
			return b.Script("test -d /run/containerd/io.containerd.runtime.v2.task/default/$0/bellglass", id).Failure()
		})
		time.Sleep(whole.Took * time.Duration(step) / (4 * steps))
		// A child that has not yet become runsc looks like a second shim, and may be gone by now.
		shims := pidsOf(t, b, func(p harness.Process) bool { return strings.HasPrefix(p.Name, "containerd-shim") })
		b.Host(t, "kill -KILL "+strings.Join(shims, " "))
		command.Wait()
	}
}

func TestNerdctlsInitAndImageMounts(t *testing.T) {
	single := harness.Image{Name: "bellglass.test/single:1", Files: []harness.File{{Path: "/app/main", Content: "image\n"}}}
	b := newBed(t, nil, harness.Layered(), single)
	b.Sh("cat /proc/1/comm", "--init", "--init-binary=tini-static").Prints(t, "tini-static")
	for _, source := range []string{layered, single.Name} {
		b.Sh("cat /mnt/app/main; ! touch /mnt/app/x", "--mount=type=image,destination=/mnt,source="+source).Prints(t, "image")
	}
	b.Sh("cat /mnt/main", "--mount=type=image,destination=/mnt,image-subpath=app,source="+layered).Prints(t, "image")
}
