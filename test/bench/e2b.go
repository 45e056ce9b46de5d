package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

const (
	e2bAddress = "127.0.0.1:9441"
	e2bKey     = "e2b_0123456789abcdef0123456789abcdef"
	e2bClients = 20
	// e2bPatience bounds the server and each script.
	e2bPatience = 30 * time.Minute
)

// startE2B starts 'bellglass serve', and puts E2B's SDKs and the scripts of test/agents in d.Dir.
func startE2B(d *harness.Daemon, flags ...string) (server *harness.Command, stop func() error, err error) {
	if err := errors.Join(
		os.CopyFS(d.Dir, os.DirFS(harness.Repo("test/agents/testdata"))), d.Run("tar", "-xf", harness.Tool("agent-clients.tar")).Failure(),
		os.WriteFile(filepath.Join(d.Dir, "key"), []byte(e2bKey), 0o600),
	); err != nil {
		return nil, nil, err
	}
	server = d.Command("bellglass", slices.Concat([]string{"serve", "--listen", e2bAddress, "--key-file", "key"}, flags, []string{harness.DebianImage})...)
	server.Timeout = e2bPatience
	if err := server.Start(); err != nil {
		return nil, nil, err
	}
	stop = func() error { return errors.Join(server.Process.Signal(syscall.SIGTERM), server.Wait().Failure()) }
	if err := harness.Await(time.Minute, func() error { return assert.Missing(server.Printed(), "Serving") }); err != nil {
		return nil, nil, errors.Join(err, stop())
	}
	return server, stop, nil
}

// measureE2B drives the server with E2B's own SDK.
func measureE2B(d *harness.Daemon, s settings) (t table, err error) {
	count := strconv.Itoa(10 * s.sandboxes)
	_, stop, err := startE2B(d, "--pool", "1", "--max-sandboxes", count)
	if err != nil {
		return t, err
	}
	defer func() { err = errors.Join(err, stop()) }()
	if t, err = timeFirstOutput(d, s.rounds); err != nil {
		return t, err
	}
	load := e2bScript(d, "e2b-load.mjs", count, strconv.Itoa(e2bClients)).Run()
	fmt.Fprint(os.Stderr, load.Stderr)
	t.note = fmt.Sprintf("%d clients at once, each with a command, a file and two cells: %s, in %.0f s.", e2bClients, strings.TrimSpace(load.Stdout), load.Took.Seconds())
	return t, load.Failure()
}

func e2bScript(d *harness.Daemon, args ...string) *harness.Command {
	node, _ := exec.LookPath(filepath.Join(d.Dir, "node/bin/node"))
	script := d.Command(cmp.Or(node, "node"), args...)
	script.Timeout = e2bPatience
	script.Env = []string{"E2B_API_URL=http://" + e2bAddress, "E2B_SANDBOX_URL=http://" + e2bAddress, "E2B_API_KEY=" + e2bKey}
	return script
}

func timeFirstOutput(d *harness.Daemon, rounds int) (t table, err error) {
	contenders := []contender{{"`ctr run --rm` with runc", harness.Runc, nil}, {name: "create, from the pool"}}
	t = newTable(contenders)
	client := e2bScript(d, "e2b-first-output.mjs")
	client.Stdout = nil
	ask, noInput := client.StdinPipe()
	answers, noOutput := client.StdoutPipe()
	if err := cmp.Or(noInput, noOutput, client.Start()); err != nil {
		return t, err
	}
	defer func() { err = errors.Join(err, ask.Close(), client.Wait().Failure()) }()
	cells, err := inTurn(contenders, rounds, func(c contender) (s sample, err error) {
		if err := awaitSpare(d); err != nil {
			return s, err
		}
		if c.runtime != "" {
			return c.echo(d, "ctr", "run", "--rm", "--runtime", c.runtime, harness.DebianImage, newID())
		}
		if _, err = io.WriteString(ask, "ran\n"); err == nil {
			_, err = fmt.Fscanln(answers, &s.figure)
		}
		return s, err
	})
	t.rows = []row{{"E2B's SDK, to first output", "ms", cells, targets{contenders[0].name: 0.25}}}
	return t, err
}

// awaitSpare waits until the pool is full again, so that its refill slows neither contender.
func awaitSpare(d *harness.Daemon) error {
	return harness.Await(time.Minute, func() error {
		return d.Do(func() error {
			conn, err := net.Dial("tcp", e2bAddress)
			if err != nil {
				return err
			}
			defer func() { _ = conn.Close() }()
			_, unsent := fmt.Fprintf(conn, "GET /metrics HTTP/1.0\r\nHost: localhost\r\nX-API-Key: %s\r\n\r\n", e2bKey)
			metrics, unread := io.ReadAll(conn)
			return cmp.Or(unsent, unread, assert.Missing(string(metrics), "bellglass_serve_spares 1"))
		})
	})
}
