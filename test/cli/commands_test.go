//go:build e2e

package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"strconv"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/test/harness"
)

// expectStatus is "status N COMMAND...": exec, for one exact exit status.
func expectStatus(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: status N COMMAND...")
	}
	got := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit status %d, want %s", got, args[0])
	}
}

// await is "await PATTERN COMMAND...": it repeats the command until its output matches.
func await(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: await PATTERN COMMAND...")
	}
	pattern, err := regexp.Compile("(?m)" + args[0])
	ts.Check(err)
	ts.Check(harness.Await(2*time.Minute, func() error {
		if err := ts.Exec(args[1], args[2:]...); err != nil || pattern.MatchString(ts.ReadFile("stdout")) {
			return err
		}
		return fmt.Errorf("no match for %#q", args[0])
	}))
}

// saveField is "field KEY VARIABLE". It wants stdout to be one JSON object, and
// puts one of its strings in the environment.
func saveField(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) != 2 {
		ts.Fatalf("usage: field KEY VARIABLE")
	}
	var object map[string]json.RawMessage
	var value string
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &object))
	ts.Check(json.Unmarshal(object[args[0]], &value))
	ts.Setenv(args[1], value)
}

// serveWebsite is "website": on loopback at $PORT, it answers / with the host's
// name, and other paths as the probe expects.
func serveWebsite(ts *testscript.TestScript, _ bool, _ []string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" {
			w.WriteHeader(http.StatusNoContent)
		}
		_, _ = fmt.Fprintln(w, "this is", r.Host) // the client tells of a fault
	}))
	ts.Defer(server.Close)
	ts.Setenv("PORT", strconv.Itoa(server.Listener.Addr().(*net.TCPAddr).Port))
}

// syscallNumbers are variables for 'guest syscall'.
func syscallNumbers() (variables []string) {
	for name, number := range map[string]int{
		"PTRACE": unix.SYS_PTRACE, "UNSHARE": unix.SYS_UNSHARE, "MEMFD_CREATE": unix.SYS_MEMFD_CREATE,
		"SOCKET": unix.SYS_SOCKET, "SHMGET": unix.SYS_SHMGET, "FDATASYNC": unix.SYS_FDATASYNC,
	} {
		variables = append(variables, fmt.Sprintf("%s=%d", name, number))
	}
	return variables
}
