package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/test/assert"
)

func answers(t *testing.T, s *supervisor, r request) (all []reply) {
	t.Helper()
	assert.NoError(t, s.answer(r, func(each reply) error {
		all = append(all, each)
		return nil
	}))
	return all
}

func TestJobKeepsItsOutputAndStatus(t *testing.T) {
	s := &supervisor{jobs: map[string]*job{}}
	for script, status := range map[string]int{"exit 3": 3, "kill -9 $$": 137} {
		run := answers(t, s, request{Path: "/bin/sh", Args: []string{"sh", "-c", "echo $A; pwd >&2; " + script}, Dir: "/", Env: []string{"A=\x1b"}})
		assert.Equal(t, "status", *run[1].Status, status)
		log := answers(t, s, request{Job: run[0].Job, Follow: true})
		assert.Equal(t, "output", string(log[0].Output), "\x1b\n/\n")
		assert.Equal(t, "status in the log", *log[0].Status, status)
	}
	assert.Contains(t, fmt.Sprint(s.answer(request{Path: "/absent"}, nil)), "cannot run /absent: no such file")
	assert.Contains(t, fmt.Sprint(s.answer(request{Job: "3"}, nil)), "no such background process")
}

func TestSlowFollowerLosesOnlyWhatItIsTold(t *testing.T) {
	j, chunk := newJob(), []byte(strings.Repeat("x", 1<<16))
	_, _ = j.Write([]byte("first"))
	var got []string
	assert.NoError(t, j.sendLog(true, func(r reply) error {
		if got = append(got, fmt.Sprint(r.Lost, len(r.Output))); r.Status == nil {
			for range 100 {
				_, _ = j.Write(chunk)
			}
			j.update(func() { j.status = new(0) })
		}
		return nil
	}))
	assert.Equal(t, "lost and sent", fmt.Sprint(got), fmt.Sprintf("[0 5 %d %d]", 100<<16-maxLog, maxLog))
	assert.Equal(t, "memory is bounded", cap(j.tail) < 2*maxLog, true)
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
	assert.Equal(t, "path", self, wire.Init.Inside())
	assert.Equal(t, "the longest command fits", maxRequest > 7*wire.MaxCommand, true)
	for _, line := range []string{self + " spawn sh", "./bellglass-init spawn sh", "/proc/1/exe spawn sh", self + " spawn", self + " pack sh"} {
		assert.Equal(t, line, isSpawn(strings.Fields(line)), wire.Spawned(strings.Fields(line)) != nil)
	}
}
