//go:build e2e

package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/bellglass/bellglass/test/harness"
)

// scriptEnv names the script for a copy of this program that runs inside a
// daemon's namespaces, where it has that daemon's /run, /etc and loopback.
const scriptEnv = "BELLGLASS_TEST_SCRIPT"

// TestScript gives each script a daemon of its own, which must be left clean.
func TestScript(t *testing.T) {
	if script := os.Getenv(scriptEnv); script != "" {
		interpret(t, script)
		return
	}
	for name, script := range scripts(t, "testdata") {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			runInside(t, harness.New(t, harness.Options{Images: []harness.Image{harness.Busybox(), appImage(), siteImage(), workImage()}}), script)
		})
	}
}

// TestDebian's scripts share a daemon, since that image is slow to import.
func TestDebian(t *testing.T) {
	t.Parallel()
	daemon := harness.New(t, harness.Options{Images: []harness.Image{harness.Debian()}})
	for name, script := range scripts(t, "testdata/debian") {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			runInside(t, daemon, script)
		})
	}
}

// appImage sets all that an image can say about its process.
func appImage() harness.Image {
	image := harness.Busybox().With("bellglass.test/app:1",
		harness.File{Path: "/etc/passwd", Mode: 0o644, Content: "app:x:1234:1235::/home/app:/bin/sh\n"})
	image.Config.User, image.Config.WorkingDir = "app", "/etc"
	image.Config.Env = []string{"PATH=/bin", "FROM=image"}
	image.Config.Entrypoint, image.Config.Cmd = []string{"sh", "-c"}, []string{"echo $(id -u):$(id -g) $PWD $FROM"}
	return image
}

// siteImage has root's files in folders of its own, one of them a declared volume.
func siteImage() harness.Image {
	image := harness.Busybox().With("bellglass.test/site:1",
		harness.File{Path: "/srv/site/page", Mode: 0o644, Content: "from the image\n"},
		harness.File{Path: "/srv/site/link", Link: "/etc/passwd"},
		harness.File{Path: "/srv/other/page", Mode: 0o644, Content: "from the image\n"},
		harness.File{Path: "/data/private", Mode: 0o600, Content: "root's\n"})
	image.Config.Volumes = map[string]struct{}{"/data": {}}
	return image
}

func scripts(t *testing.T, folder string) map[string]string {
	t.Helper()
	paths, err := filepath.Glob(harness.Repo(filepath.Join("test/cli", folder, "*.txtar")))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scripts in %s: %v", folder, err)
	}
	byName := map[string]string{}
	for _, path := range paths {
		byName[strings.TrimSuffix(filepath.Base(path), ".txtar")] = path
	}
	return byName
}

func runInside(t *testing.T, daemon harness.Bed, script string) {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	// Others may enter it, so that a script can act as an ordinary user.
	temp := filepath.Join(daemon.Dir, "home")
	command := daemon.Command(self, "-test.run=^TestScript$", "-test.timeout=9m")
	command.Env = append(command.Env, scriptEnv+"="+script, "TMPDIR="+temp, "REPO="+harness.Repo("."))
	command.Timeout = 10 * time.Minute
	if result := command.Run(); result.Failure() != nil {
		const most = 8 << 10 // an await logs each try
		t.Fatalf("%s%s%v", result.Stdout[max(0, len(result.Stdout)-most):], result.Stderr, result.Err)
	}
}

func interpret(t *testing.T, script string) {
	testscript.Run(t, testscript.Params{
		Files: []string{script}, RequireExplicitExec: true, WorkdirRoot: os.TempDir(),
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"containerd": controlContainerd, "policy": servePolicy,
			"status": expectStatus, "await": await, "field": saveField, "registry": serveRegistry, "website": serveWebsite,
		},
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, "REPO="+os.Getenv("REPO"), "HOME="+filepath.Join(env.WorkDir, "home"), "SHELL=/bin/sh",
				"BUSYBOX="+harness.BusyboxImage, "DEBIAN="+harness.DebianImage, "CONTAINERD_SUPPRESS_DEPRECATION_WARNINGS=1")
			// A script that is linked into both folders runs on each image.
			if filepath.Base(filepath.Dir(script)) == "debian" {
				env.Vars = append(env.Vars, "IMAGE="+harness.DebianImage, "INTERPRETER=/bin/bash")
			} else {
				env.Vars = append(env.Vars, "IMAGE="+harness.BusyboxImage, "INTERPRETER=sh")
			}
			env.Vars = append(env.Vars, syscallNumbers()...)
			// Whatever the umask is, nobody else may write a script's configs.
			return filepath.Walk(env.WorkDir, func(path string, info os.FileInfo, err error) error {
				if err != nil {
					return err
				}
				return os.Chmod(path, info.Mode()&^0o022)
			})
		},
	})
}
