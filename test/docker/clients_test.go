//go:build e2e

package docker

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

func composeFile(runtime, more string) string {
	return "services:\n  agent:\n    image: " + busybox + "\n    pull_policy: never\n    runtime: " + runtime + "\n    command: [sh, -c, 'bellglass-probe && echo hardened']\n" + more
}

const database = "    depends_on: [db]\n  db:\n    image: " + busybox + "\n    pull_policy: never\n    stop_signal: SIGKILL\n    command: [sleep, '3600']\n"

// tryCompose runs one service alone, then with another that it expects, then apart from that.
func tryCompose(t *testing.T, b harness.Bed, runtime string, client ...string) {
	t.Helper()
	compose := func(args ...string) harness.Result {
		return b.Run(client[0], slices.Concat(client[1:], []string{"-f", "/run/project/compose.yaml"}, args)...)
	}
	for _, more := range []string{"", database, "    network_mode: none\n" + database} {
		b.Write(t, "/run/project/compose.yaml", composeFile(runtime, more))
		if up := compose("up", "--detach"); more == database {
			up.Fails(t, "the service agent shares a network with db", "network_mode: none")
		} else {
			up.OK(t)
			harness.Eventually(t, func() error {
				logs := compose("logs", "agent")
				return assert.Mismatch(logs.String(), strings.Contains(logs.Stdout, "hardened"), true)
			})
		}
		compose("down").OK(t)
	}
}

func checkCompose(t *testing.T, e engine) { tryCompose(t, e.Bed, e.runtime, "docker-compose") }

func TestComposeUnderNerdctl(t *testing.T) {
	t.Parallel()
	tryCompose(t, harness.New(t, harness.Options{Images: []harness.Image{harness.Busybox()}}), harness.Bellglass, "nerdctl", "compose")
}

// python is busybox, and as much of the machine's Python as `python -c` needs.
func python(t *testing.T, b harness.Bed) harness.Image {
	t.Helper()
	const list = `ldd /usr/bin/python3 | grep -o '/[^ ]*'
		/usr/bin/python3 -c 'import encodings, glob, os; print(os.__file__, glob.glob(os.path.dirname(os.__file__) + "/lib-dynload/*")[0], *glob.glob(os.path.dirname(encodings.__file__) + "/*.py"))'`
	files := []harness.File{{Path: "/usr/bin/python", From: "/usr/bin/python3"}}
	for path := range strings.FieldsSeq(b.Host(t, list)) {
		files = append(files, harness.File{Path: filepath.Clean(path), From: path})
	}
	return harness.Busybox().With("bellglass.test/python:1", files...)
}

func checkSDK(t *testing.T, e engine) {
	image := python(t, e.Bed)
	var archive bytes.Buffer
	assert.NoError(t, harness.WriteArchive(&archive, image))
	load := e.dockerd.Command("load")
	load.Stdin = &archive
	load.Run().OK(t)
	e.Run("/usr/bin/python3", harness.Repo("test/docker/testdata/sdk.py"), image.Name).Prints(t, "done")
}
