//go:build e2e

package e2e

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/containerd/containerd/api/services/tasks/v1"
	containerd "github.com/containerd/containerd/v2/client"
	"github.com/containerd/containerd/v2/pkg/cio"
	"github.com/containerd/containerd/v2/pkg/oci"
	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

// spawn prepares a process that runs a script, on a terminal or not.
type spawn func(t *testing.T, script string, terminal bool, io cio.Creator) containerd.Process

// forBothKinds runs a test on a container's first process, and on an exec.
func forBothKinds(t *testing.T, a api, test func(t *testing.T, spawn spawn)) {
	t.Run("first", func(t *testing.T) {
		test(t, func(t *testing.T, script string, terminal bool, io cio.Creator) containerd.Process {
			var options []oci.SpecOpts
			if terminal {
				options = append(options, oci.WithTTY)
			}
			return a.create(t, a.container(t, "first", script, options...), io)
		})
	})
	t.Run("exec", func(t *testing.T) {
		test(t, func(t *testing.T, script string, terminal bool, io cio.Creator) containerd.Process {
			process, err := a.running(t, "idle").Exec(a.ctx, "exec", &specs.Process{
				Args: []string{"sh", "-c", script}, Env: []string{"PATH=/bin"}, Cwd: "/", Terminal: terminal,
			}, io)
			assert.NoError(t, err)
			return process
		})
	})
}

func TestLargeStreamsArriveWhole(t *testing.T) {
	a := newAPI(t, newBed(t, nil))
	var text strings.Builder
	for i := range 1_000_000 {
		fmt.Fprintln(&text, i)
	}
	forBothKinds(t, a, func(t *testing.T, spawn spawn) {
		input, feed := io.Pipe()
		stdout, stderr := sha256.New(), new(harness.Buffer)
		process := spawn(t, "cat; echo end >&2", false, a.fifos(cio.WithStreams(input, stdout, stderr)))
		assert.NoError(t, process.Start(a.ctx))
		_, err := io.WriteString(feed, text.String())
		assert.NoError(t, err)
		assert.NoError(t, feed.Close())
		assert.NoError(t, process.CloseIO(a.ctx, containerd.WithStdinCloser))

		assert.Equal(t, "the status", a.collect(t, process), 0)
		assert.Equal(t, "stderr", stderr.String(), "end\n")
		assert.Equal(t, "stdout's checksum", [sha256.Size]byte(stdout.Sum(nil)), sha256.Sum256([]byte(text.String())))
	})
}

func TestPipedInputThroughNerdctl(t *testing.T) {
	b := newBed(t, nil)
	for _, command := range []*harness.Command{
		b.Container("run", "--rm", "--interactive", busybox, "head", "-n2"),
		b.Command("nerdctl", "exec", "--interactive", b.Idle(t), "head", "-n2"),
	} {
		command.Stdin = strings.NewReader("one\ntwo\n")
		command.Run().Prints(t, "one\ntwo")
	}
}

// Scripts write to these by name, which opens the stream again as the sandbox's user.
func TestStandardStreamsOpenByName(t *testing.T) {
	b := newBed(t, nil)
	const script = "echo out >/dev/stdout; echo err >/dev/stderr; cat /dev/stdin"
	for _, result := range []harness.Result{b.Sh(script), b.Exec(b.Idle(t), "sh", "-ec", script)} {
		result.Prints(t, "out")
		assert.Contains(t, result.Stderr, "err\n")
	}
}

func TestTerminal(t *testing.T) {
	a := newAPI(t, newBed(t, nil))
	forBothKinds(t, a, func(t *testing.T, spawn spawn) {
		input, keyboard := io.Pipe()
		defer func() { _ = keyboard.Close() }()
		press := func(keys string) {
			_, err := io.WriteString(keyboard, keys)
			assert.NoError(t, err)
		}
		var screen harness.Buffer
		process := spawn(t, "PS1='prompt> ' exec sh -i", true, a.fifos(cio.WithStreams(input, &screen, nil), cio.WithTerminal))
		assert.NoError(t, process.Start(a.ctx))
		awaitOutput(t, screen.String, "prompt> ")

		for _, size := range [][2]uint32{{132, 43}, {100, 30}} {
			assert.NoError(t, process.Resize(a.ctx, size[0], size[1]))
			press("stty size\n")
			awaitOutput(t, screen.String, fmt.Sprintf("%d %d\r\n", size[1], size[0]))
		}

		// The sums keep the terminal's echo from matching.
		press("sh -c 'echo job $((1+1)); exec sleep 777'\n")
		awaitOutput(t, screen.String, "job 2")
		press("\x1a")
		awaitOutput(t, screen.String, "Stopped")

		press("sh -c 'trap \"echo interrupted $((2+2)); exit\" INT; echo job $((1+2)); while :; do sleep 1; done'\n")
		awaitOutput(t, screen.String, "job 3")
		press("\x03")
		awaitOutput(t, screen.String, "interrupted 4")

		press("exec sh -c 'echo last $((2+3)); exit 9'\n")
		assert.Equal(t, "the status", a.wait(t, process), 9)
		awaitOutput(t, screen.String, "last 5")
	})
}

func TestOutputToAFile(t *testing.T) {
	a := newAPI(t, newBed(t, nil))
	forBothKinds(t, a, func(t *testing.T, spawn spawn) {
		path := filepath.Join(a.bed.Dir, t.Name(), "output.log")
		assert.Equal(t, "the status", a.finish(t, spawn(t, "echo out; echo err >&2; echo more", false, cio.LogFile(path))), 0)
		for _, line := range []string{"out\n", "err\n", "more\n"} {
			awaitOutput(t, fileText(path), line)
		}
	})
}

func TestOutputToALoggingProgram(t *testing.T) {
	// containerd's contract: stdout on 3, stderr on 4, and 5 is written when ready.
	a := newAPI(t, newBed(t, files{"/etc/logger": `#!/bin/sh
trap '' TERM
echo >&5
exec 5>&-
cat <&3 >"$2.out" &
cat <&4 >"$2.err"
wait
`}))
	forBothKinds(t, a, func(t *testing.T, spawn spawn) {
		path := filepath.Join(a.bed.Dir, filepath.Base(t.Name()))
		process := spawn(t, "echo out; echo err >&2", false, cio.BinaryIO("/etc/logger", map[string]string{"to": path}))
		assert.Equal(t, "the status", a.finish(t, process), 0)
		harness.Eventually(t, func() error {
			return assert.Mismatch("stdout|stderr", fileText(path+".out")()+"|"+fileText(path+".err")(), "out\n|err\n")
		})
	})
}

func TestNoStreams(t *testing.T) {
	a := newAPI(t, newBed(t, nil))
	forBothKinds(t, a, func(t *testing.T, spawn spawn) {
		// More than a pipe holds, and stdin must be at its end.
		assert.Equal(t, "the status", a.finish(t, spawn(t, "cat && seq 200000 && seq 200000 >&2 && exit 6", false, cio.NullIO)), 6)
	})
}

func TestDeleteWhileNobodyReadsTheOutput(t *testing.T) {
	b := newBed(t, nil)
	a := newAPI(t, b)
	stalled, output := io.Pipe()
	defer func() { _ = stalled.Close() }()
	task := a.create(t, a.container(t, "flood", "exec yes"), a.fifos(cio.WithStreams(nil, output, io.Discard)))
	assert.NoError(t, task.Start(a.ctx))
	_, err := stalled.Read(make([]byte, 1))
	assert.NoError(t, err)
	b.Ctr("task", "exec", "--exec-id=alive", "flood", "echo", "alive").Prints(t, "alive")

	assert.NoError(t, task.Kill(a.ctx, syscall.SIGKILL))
	a.wait(t, task)
	_, err = a.TaskService().Delete(a.ctx, &tasks.DeleteTaskRequest{ContainerID: "flood"})
	assert.NoError(t, err)
}

func fileText(path string) func() string {
	return func() string {
		text, _ := os.ReadFile(path)
		return string(text)
	}
}
