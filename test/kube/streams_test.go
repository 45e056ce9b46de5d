//go:build e2e

package kube

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/containerd/console"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/cluster"
	"github.com/bellglass/bellglass/test/harness"
)

func TestLogs(t *testing.T) {
	c, n := shared(t)
	talker := n.Start(manifest{Name: "talker", Spec: once("echo out; echo err >&2; until [ -e /tmp/go ]; do sleep 0.2; done; seq 20000")})
	follow := n.Command("logs", "--follow", "talker")
	if err := follow.Start(); err != nil {
		t.Fatal(err)
	}
	awaitPrinted(n, follow.Printed, "out\n")
	n.Shell("talker", "(sleep 1; touch /tmp/go) >/dev/null 2>&1 &").OK(t)
	assert.Contains(t, follow.Wait().OK(t), "err\n", "\n1\n2\n")

	n.Await("talker", pod.Ended)
	log, err := os.ReadFile(c.Path(fmt.Sprintf("/var/log/pods/%s_talker_%s/a/0.log", n.Name, talker.Metadata.UID)))
	if lines := bytes.Count(log, []byte("\n")); err != nil || lines != 20002 {
		t.Fatalf("the log has %d lines, want 20002: %v", lines, err)
	}
	assert.Contains(t, string(log), " stdout F out\n", " stderr F err\n", " stdout F 20000\n")
}

func TestExec(t *testing.T) {
	_, n := shared(t)
	before := n.Start(manifest{Name: "app", Spec: idle})

	if r := n.Shell("app", "echo out; echo err >&2"); r.OK(t) != "out" || r.Stderr != "err\n" {
		t.Errorf("want one line on each stream from %v", r)
	}
	n.Shell("app", "exit 7").Exits(t, 7)
	n.Kubectl("exec", "app", "--", "no-such-program").Fails(t, "no-such-program")

	piped := n.Command("exec", "-i", "app", "--", "wc", "-c")
	piped.Stdin = bytes.NewReader(make([]byte, 1<<20))
	piped.Run().Prints(t, "1048576")

	typeInto(t, n, "exec", "-it", "app", "--", "sh").Exits(t, 6)
	wantUndisturbed(t, n, before)
}

func TestAttach(t *testing.T) {
	_, n := shared(t)
	n.Start(
		manifest{Name: "shell", Spec: "restartPolicy: Never\ncontainers: [{name: a, image: busybox:1, command: [sh], stdin: true, tty: true}]"},
		manifest{Name: "pipe", Spec: "restartPolicy: Never\ncontainers: [{name: a, image: busybox:1, command: [wc, -l], stdin: true, stdinOnce: true}]"},
	)
	typeInto(t, n, "attach", "-it", "shell").OK(t)
	wantEnd(t, awaitEnd(n, "shell", "a"), "Error", 6)

	attach := n.Command("attach", "-i", "pipe")
	attach.Stdin = strings.NewReader("one\ntwo\n")
	attach.Run().OK(t)
	wantEnd(t, awaitEnd(n, "pipe", "a"), "Completed", 0)
	n.Kubectl("logs", "pipe").Prints(t, "2")
}

// typeInto runs kubectl on a terminal, checks that the shell behind it sees the
// terminal's size, and has that shell exit with 6.
func typeInto(t *testing.T, n *cluster.Namespace, args ...string) harness.Result {
	t.Helper()
	master, path, err := console.NewPty()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = master.Close() }()
	terminal, err := os.OpenFile(path, os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = terminal.Close() }()
	if err := master.Resize(console.WinSize{Height: 31, Width: 97}); err != nil {
		t.Fatal(err)
	}
	var screen harness.Buffer
	go func() { _, _ = io.Copy(&screen, master) }()

	kubectl := n.Command(args...)
	kubectl.Stdin, kubectl.Stdout = terminal, terminal
	if err := kubectl.Start(); err != nil {
		t.Fatal(err)
	}
	// The size travels apart from the input, and may arrive after it.
	_, _ = io.WriteString(master, "until [ \"$(stty size)\" = '31 97' ]; do sleep 0.2; done; echo size-$((6*7))\n")
	awaitPrinted(n, screen.String, "size-42")
	_, _ = io.WriteString(master, "exit 6\n")
	return kubectl.Wait()
}

func awaitPrinted(n *cluster.Namespace, printed func() string, phrase string) {
	n.Eventually(func() error {
		if text := printed(); !strings.Contains(text, phrase) {
			return fmt.Errorf("%q is missing from %q", phrase, text)
		}
		return nil
	})
}

func TestCopy(t *testing.T) {
	c, n := shared(t)
	n.Start(manifest{Name: "app", Spec: idle})
	sent := make([]byte, 5<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	there, back := filepath.Join(c.Dir, "there"), filepath.Join(c.Dir, "back")
	if err := os.WriteFile(there, sent, 0o644); err != nil {
		t.Fatal(err)
	}

	n.Kubectl("cp", there, "app:/tmp/file").OK(t)
	n.Kubectl("cp", "app:/tmp/file", back).OK(t)
	if got, err := os.ReadFile(back); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("got %d other bytes back: %v", len(got), err)
	}
	n.Kubectl("cp", "/etc/hosts", "app:/bin/new").Fails(t, "can't", "new")
}
