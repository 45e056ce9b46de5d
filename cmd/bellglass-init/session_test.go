package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/bellglass/bellglass/internal/wire/inside"
	"github.com/bellglass/bellglass/test/assert"
)

func TestSessionsAreCapped(t *testing.T) {
	var table sessionTable
	waiting := command{Path: []byte("/bin/cat"), Args: newList([]string{"cat"}), Env: newList([]string{inside.EnvSession + `={"Input":true}`})}
	start := func() error {
		s, err := table.start(waiting)
		if err == nil {
			go s.attend(func() { table.forget(s) })
			t.Cleanup(func() {
				assert.NoError(t, s.endInput())
				<-s.finished
			})
		}
		return err
	}
	for range inside.MaxSessions {
		assert.NoError(t, start())
	}
	assert.Equal(t, "one more is refused", errors.Is(start(), syscall.EAGAIN), true)
	assert.NoError(t, table.all()[0].signal(syscall.SIGKILL))
	assert.NoError(t, start())
}

func TestAListingStopsJustPastItsLimit(t *testing.T) {
	dir := t.TempDir()
	first := filepath.Join(dir, "first")
	assert.NoError(t, os.WriteFile(first, nil, 0o644))
	for i := range inside.MaxListed + 5 {
		assert.NoError(t, os.Link(first, filepath.Join(dir, strconv.Itoa(i))))
	}
	stream, feed := io.Pipe()
	go func() {
		out := &inside.Sender{To: feed}
		_ = out.Conclude(operate([]string{inside.FileList, dir, "1"}, nil, out))
	}()
	for in, count := (&inside.Receiver{From: stream}), 0; ; count++ {
		if _, _, err := in.Next(); err != nil {
			assert.Equal(t, "the end", err, io.EOF)
			assert.Equal(t, "the entries", count, inside.MaxListed+1)
			return
		}
	}
}
