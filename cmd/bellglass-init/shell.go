package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/bellglass/bellglass/internal/wire/inside"
)

const (
	bash    = "/bin/bash"
	envLine = inside.EnvLine
)

// unkept are the variables that belong to one call, or to the shell itself.
var unkept = []string{"TRACEPARENT", "TRACESTATE", "PWD", "SHLVL", "_", envLine}

// script runs the line, and then has program remember the state: from a trap,
// in case the line exits, and without one, in case it has set its own.
func script(program string) string {
	keep := `{ set +aeux -- $?; } 2>/dev/null; [ "$bellglass_kept" ] || ` + program + " " + verbRemember + ` $$; bellglass_kept=1`
	return `trap '` + keep + `' EXIT; eval "unset ` + envLine + `; $` + envLine + `"; ` + keep + `; exit $1`
}

// newShellCommand is newCommand for "sh -c LINE", with the kept state.
func newShellCommand(args []string) (command, error) {
	var call inside.ShellCall
	if json.Unmarshal([]byte(os.Getenv(inside.EnvShell)), &call) != nil || !inside.IsLine(args) {
		return command{}, errUsage
	}
	// Under commands.allow, the shim has put the listed file's path there.
	if _, err := os.Stat(bash); err == nil && args[0] == "sh" {
		args = []string{bash, args[1], args[2]}
	}
	c, err := newCommand(args)
	if err != nil {
		return c, err
	}
	var kept shellState
	if err := ask(request{Verb: inside.Shell}, func(r reply) error { kept = r.Shell; return nil }); err != nil {
		return c, err
	}
	if len(kept.Dir) > 0 && !call.Dir {
		// A line that was meant for one folder could do harm in another.
		if err := syscall.Chdir(string(kept.Dir)); err != nil {
			_ = ask(request{Verb: verbRemember, Changes: shellState{Dir: c.Dir}}, nil) // or the next line says this again
			return c, fmt.Errorf("cannot enter the kept folder %q: %w; the next line starts in %s", kept.Dir, err, c.Dir)
		}
		c.Dir = kept.Dir
	}
	c.Env = kept.apply(os.Environ(), call.Names, string(c.Dir))
	return c, nil
}

// apply lays the state over an environment, except for a call's own variables.
func (s shellState) apply(environment, own []string, dir string) list {
	env := newVariables(environment)
	for name, entry := range newVariables(s.Env.items()) {
		if !slices.Contains(own, name) {
			env[name] = entry
		}
	}
	maps.DeleteFunc(env, func(name, entry string) bool { return name == entry || name == inside.EnvShell })
	env["PWD"] = "PWD=" + dir
	return env.list()
}

// becomeShell returns only if it fails.
func becomeShell(args []string) error {
	c, err := newShellCommand(args)
	if err != nil {
		return err
	}
	args = c.Args.items()
	return syscall.Exec(string(c.Path), []string{args[0], "-c", script(inside.Init)}, append(c.Env.items(), envLine+"="+args[2]))
}

// remember is run by the shell with that PID, as it ends.
func remember(pid string) error {
	// The kernel keeps the environment that a process began with.
	began, err := os.ReadFile("/proc/" + pid + "/environ")
	if err != nil {
		return err
	}
	changes := changesBetween(newVariables(list(began).items()), newVariables(os.Environ()))
	if len(changes.Dir) == 0 && len(changes.Env) == 0 {
		return nil
	}
	return ask(request{Verb: verbRemember, Changes: changes}, nil)
}

func changesBetween(before, after variables) (changes shellState) {
	// This keeps the name by which the folder was entered, and one that is gone.
	dir, err := os.Getwd()
	if err != nil {
		dir = strings.TrimPrefix(after["PWD"], "PWD=")
	}
	if "PWD="+dir != before["PWD"] {
		changes.Dir = []byte(dir)
	}
	changed := maps.Clone(after)
	for name := range before {
		if _, stays := after[name]; !stays {
			changed[name] = name
		}
	}
	maps.DeleteFunc(changed, func(name, entry string) bool { return entry == before[name] || slices.Contains(unkept, name) })
	changes.Env = changed.list()
	return changes
}
