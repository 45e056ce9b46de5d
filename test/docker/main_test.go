//go:build e2e

package docker

import (
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

const (
	busybox = harness.BusyboxImage
	// app has a working folder and a volume, each with files of the image's.
	app = "bellglass.test/app:1"
	// linked has links where the shim would mount for docker cp.
	linked = "bellglass.test/linked:1"

	allowedDir, secretDir = "/var/lib/allowed", "/var/lib/secret"
)

var settings = map[string]string{
	"/etc/docker/daemon.json":            harness.DockerRuntimes,
	harness.ConfigPath:                   "version = 1\nallowed_profiles = [\"open\", \"small\", \"strict\", \"disk\"]\n",
	"/etc/bellglass/profiles/disk.toml":  "version = 1\n[scratch]\ndisk = \"64MiB\"\n",
	"/etc/bellglass/profiles/small.toml": "version = 1\n[scratch]\nlayers = \"2MiB\"\ntmp = \"1MiB\"\nvar_tmp = \"1MiB\"\n",
	"/etc/bellglass/profiles/open.toml": `version = 1
[egress]
allow = ["api.example.test:80"]
[ingress]
ports = [8080]
[[mounts.allow]]
path = "` + allowedDir + `"
writable = true
`,
	allowedDir + "/file": "allowed\n",
	secretDir + "/file":  "secret\n",
}

func images() []harness.Image {
	withFiles := harness.Busybox().With(app,
		harness.File{Path: "/work/old", Content: "old\n"}, harness.File{Path: "/work/gone", Content: "gone\n"},
		harness.File{Path: "/work/dir/deep", Content: "deep\n", UID: 7}, harness.File{Path: "/data/seed", Content: "seed\n"})
	withFiles.Config.WorkingDir, withFiles.Config.Volumes = "/work", map[string]struct{}{"/data": {}}
	withFiles.Config.ExposedPorts = map[string]struct{}{"8080/tcp": {}}
	withLinks := harness.Busybox().With(linked, harness.File{Path: "/work", Link: "../../../../../../../.." + secretDir},
		harness.File{Path: "/cache", Link: allowedDir}, harness.File{Path: secretDir, Mode: fs.ModeDir | 0o755})
	withLinks.Config.Env = append(withLinks.Config.Env, "GOPATH=/work:/cache")
	return []harness.Image{harness.Busybox(), withFiles, withLinks}
}

// An engine is one dockerd, and the runtime that a test asks it for.
type engine struct {
	harness.Bed
	dockerd *harness.Docker
	runtime string
}

type check struct {
	name string
	run  func(*testing.T, engine)
}

// everywhere are the checks whose outcome can depend on the release or the image store.
var everywhere = []check{
	{"Hardened", checkHardened}, {"Copy", checkCopy}, {"Network", checkNetwork}, {"BoundVolume", checkBoundVolume}, {"KilledShim", checkKilledShim},
}

// The others run under one combination, on two daemons so that they overlap.
var (
	ofRunning = []check{{"Statuses", checkStatuses}, {"FailedBoot", checkFailedBoot}, {"Life", checkLife}, {"Flags", checkFlags}, {"Refusals", checkRefusals}, {"Posing", checkPosing}, {"Decoy", checkDecoy}}
	ofFiles   = []check{{"Volumes", checkVolumes}, {"Bounds", checkBounds}, {"Attributes", checkAttributes}, {"Links", checkLinks}, {"Compose", checkCompose}, {"SDK", checkSDK}}
)

func TestDocker(t *testing.T) {
	for _, variant := range []struct {
		name, release, snapshotter string
		checks                     []check
	}{
		{"newer", harness.NewerDocker, "false", everywhere},
		{"newer-running", harness.NewerDocker, "false", ofRunning},
		{"newer-files", harness.NewerDocker, "false", ofFiles},
		{"newer-containerd", harness.NewerDocker, "true", everywhere},
		{"older", harness.OlderDocker, "false", everywhere},
		{"older-containerd", harness.OlderDocker, "true", everywhere},
	} {
		t.Run(variant.name, func(t *testing.T) {
			t.Parallel()
			b := harness.New(t, harness.Options{Files: settings})
			b.Write(t, "/etc/docker/daemon.json", `{"features": {"containerd-snapshotter": `+variant.snapshotter+"}, "+harness.DockerRuntimes[1:])
			serveMockInternet(t, b)
			dockerd, err := b.StartDocker(variant.release, nil, images()...)
			assert.NoError(t, err)
			e := engine{b, dockerd, "bellglass"}
			found := e.docker("info", "--format", "{{.ServerVersion}} {{.Driver}}").OK(t)
			if t.Log(found); strings.HasSuffix(found, " overlayfs") != (variant.snapshotter == "true") {
				t.Fatalf("the image store is not the one asked for: %s", found)
			}
			for _, c := range variant.checks {
				t.Run(c.name, func(t *testing.T) { c.run(t, e) })
			}
		})
	}
}

// runc is the control group.
func (e engine) runc() engine {
	e.runtime = "runc"
	return e
}

func (e engine) docker(args ...string) harness.Result { return e.dockerd.Command(args...).Run() }

func (e engine) run(args ...string) harness.Result {
	return e.docker(slices.Concat([]string{"run", "--rm", "--pull=never", "--runtime", e.runtime}, args)...)
}

func (e engine) sh(script string, flags ...string) harness.Result {
	return e.run(slices.Concat(flags, []string{busybox, "sh", "-ec", script})...)
}

// create makes a container that is removed when the test ends.
func (e engine) create(t *testing.T, args ...string) string {
	t.Helper()
	id := e.docker(slices.Concat([]string{"create", "--pull=never", "--runtime", e.runtime}, args)...).OK(t)
	t.Cleanup(func() { e.docker("rm", "--force", "--volumes", id).OK(t) })
	return id
}

func (e engine) start(t *testing.T, args ...string) string {
	t.Helper()
	return e.docker("start", e.create(t, args...)).OK(t)
}

func (e engine) exec(id, script string) harness.Result {
	return e.docker("exec", id, "sh", "-ec", script)
}

func (e engine) inspect(t *testing.T, id, format string) string {
	t.Helper()
	return e.docker("inspect", "--format", format, id).OK(t)
}

func (e engine) await(t *testing.T, id, format, want string) {
	t.Helper()
	harness.Eventually(t, func() error { return assert.Mismatch(format, e.inspect(t, id, format), want) })
}

// refused also holds every refusal to not naming Docker's data folder.
func refused(t *testing.T, r harness.Result, phrases ...string) {
	t.Helper()
	if r.Fails(t, "bellglass refused", phrases...); strings.Contains(r.Stderr, "/var/lib/docker") {
		t.Errorf("the refusal names Docker's data folder: %v", r)
	}
}
