package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/internal/wire/inside"
	"github.com/bellglass/bellglass/test/assert"
)

// TestMain lets this program stand in for the tender.
func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == verbTend {
		main()
		return
	}
	m.Run()
}

func newSupervisor(t *testing.T) *supervisor {
	program, err := os.Executable()
	assert.NoError(t, err)
	return &supervisor{jobs: jobTable{program: program}}
}

func answers(t *testing.T, s *supervisor, r request) (all []reply) {
	t.Helper()
	assert.NoError(t, s.answer(r, func(each reply) error {
		all = append(all, each)
		return nil
	}))
	return all
}

func shellJob(verb, script string) request {
	return request{Verb: verb, Command: command{
		Path: []byte("/bin/sh"), Args: newList([]string{"sh", "-c", script}), Dir: []byte("/"), Env: newList([]string{"A=\x1b\xe9"}),
	}}
}

func TestJobKeepsItsOutputAndStatus(t *testing.T) {
	s := newSupervisor(t)
	for script, status := range map[string]int{"exit 3": 3, "kill -9 $$": 137} {
		id := answers(t, s, shellJob(inside.Serve, "echo $A; pwd >&2; "+script))[0].Job.ID
		log := answers(t, s, request{Verb: inside.Follow, Job: id})
		assert.Equal(t, "output", string(log[0].Output), "\x1b\xe9\n/\n")
		assert.Equal(t, "status", *log[0].Job.Status, status)
	}
	assert.Contains(t, fmt.Sprint(s.answer(request{Verb: inside.Spawn, Command: command{Path: []byte("/absent")}}, nil)), "cannot run /absent: no such file")
	assert.Contains(t, fmt.Sprint(s.answer(request{Verb: inside.Logs, Job: "3"}, nil)), "no such job")
}

func TestOnlyJobsThatAreOverAreForgotten(t *testing.T) {
	s := newSupervisor(t)
	for range inside.MaxJobs {
		answers(t, s, shellJob(inside.Spawn, "exec sleep 600"))
	}
	kill := func(id string) { answers(t, s, request{Verb: inside.Kill, Job: id, Signal: "9"}) }
	defer func() {
		for _, each := range answers(t, s, request{Verb: inside.Jobs}) {
			kill(each.Job.ID)
		}
	}()
	assert.Contains(t, fmt.Sprint(s.answer(shellJob(inside.Spawn, "true"), nil)), "32 jobs already")
	kill("2")
	assert.Equal(t, "the next ID", answers(t, s, shellJob(inside.Spawn, "true"))[0].Job.ID, "33")
	all := answers(t, s, request{Verb: inside.Jobs})
	assert.Equal(t, "jobs", fmt.Sprintf("%d: %s %s", len(all), all[0].Job.ID, all[1].Job.ID), "32: 1 3")
}

func TestSlowFollowerLosesOnlyWhatItIsTold(t *testing.T) {
	j, chunk := newJob(), []byte(strings.Repeat("x", 1<<16))
	_, _ = j.Write([]byte("first"))
	var got []string
	assert.NoError(t, j.sendLog(true, func(r inside.Reply) error {
		if got = append(got, fmt.Sprint(r.Lost, len(r.Output))); r.Job.Status == nil {
			for range 100 {
				_, _ = j.Write(chunk)
			}
			j.update(func() { j.state.Status = new(0) })
		}
		return nil
	}))
	assert.Equal(t, "lost and sent", fmt.Sprint(got), fmt.Sprintf("[0 5 %d %d]", 100<<16-inside.MaxLog, inside.MaxLog))
	assert.Equal(t, "memory is bounded", cap(j.tail) < 2*inside.MaxLog, true)
}

func TestSeed(t *testing.T) {
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	for _, err := range []error{os.Mkdir(in("real"), 0o700), os.Mkdir(in("to"), 0o755), os.Symlink("real", in("link")), os.WriteFile(in("real/file"), []byte("text"), 0o600)} {
		assert.NoError(t, err)
	}
	assert.NoError(t, seed(in("absent"), in("to")))
	assert.Contains(t, fmt.Sprint(seed(in("real/file"), in("to"))), "not a directory")
	assert.NoError(t, seed(in("link"), in("to")))
	text, err := os.ReadFile(in("to/file"))
	assert.NoError(t, err)
	assert.Equal(t, "content", string(text), "text")
	info, err := os.Stat(in("to"))
	assert.NoError(t, err)
	assert.Equal(t, "mode", info.Mode().Perm(), 0o700)
}

func TestAgreesWithTheShim(t *testing.T) {
	assert.Equal(t, "path", inside.Init, wire.Init.Inside())
	assert.Equal(t, "the longest command fits", maxRequest > 2*wire.MaxCommand, true)
	assert.Equal(t, "the trace is not kept", slices.Contains(unkept, wire.EnvTrace), true)
}

func TestTheShimStartsEveryVerbOfACopy(t *testing.T) {
	for verb := range copyVerbs {
		assert.Equal(t, verb, slices.Contains(inside.Verbs(), verb), true)
	}
}

func TestOnlyALineIsRunAsOne(t *testing.T) {
	t.Setenv(inside.EnvShell, "{}")
	for command, refused := range map[string]bool{
		"/absent/sh -c LINE": false, "/absent/sh /app/run.sh LINE": true, "/absent/git -c LINE": true, "/absent/sh -c": true,
	} {
		_, err := newShellCommand(strings.Fields(command))
		assert.Equal(t, command, errors.Is(err, errUsage), refused)
	}
}
