package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/bellglass/bellglass/internal/daemon"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"bellglass": main})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup:               setUp,
		Cmds:                map[string]func(*testscript.TestScript, bool, []string){"status": expectStatus},
	})
}

// setUp hides the machine's own config and containerd, and makes a script's files private
// whatever the umask is.
func setUp(env *testscript.Env) error {
	config := filepath.Join(env.WorkDir, ".config.toml")
	env.Setenv(daemon.ConfigEnv, config)
	env.Setenv(daemon.AddressEnv, filepath.Join(env.WorkDir, "none.sock"))
	if err := os.WriteFile(config, []byte("version = 1\n"), 0o644); err != nil {
		return err
	}
	return filepath.Walk(env.WorkDir, func(path string, info os.FileInfo, err error) error {
		if err != nil {
			return err
		}
		return os.Chmod(path, info.Mode()&^0o022)
	})
}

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
