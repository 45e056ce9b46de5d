package shim

import (
	"net"
	"os"
	"path/filepath"
	"testing"
)

func TestSweepRemovesOnlyOurDeadSockets(t *testing.T) {
	dir := t.TempDir()
	sockets := []struct {
		name        string
		alive, kept bool
	}{{socketMark + "alive", true, true}, {socketMark + "dead", false, false}, {"another-shims", false, true}}
	for _, s := range sockets {
		listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(dir, s.name)})
		if err != nil {
			t.Fatal(err)
		}
		listener.SetUnlinkOnClose(false)
		if t.Cleanup(func() { _ = listener.Close() }); !s.alive {
			_ = listener.Close()
		}
	}
	sweepSockets(dir)
	for _, s := range sockets {
		if _, err := os.Lstat(filepath.Join(dir, s.name)); (err == nil) != s.kept {
			t.Errorf("%s: kept is %t, want %t", s.name, err == nil, s.kept)
		}
	}
}

func TestShimRemovesItsSocketButNotItsSuccessors(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s")
	listen := func() (remove func()) {
		_ = os.Remove(path)
		listener, err := net.Listen("unix", path)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = listener.Close() })
		return socketRemover(path)
	}
	removeFirst, removeSecond := listen(), listen()
	removeFirst()
	if _, err := os.Lstat(path); err != nil {
		t.Errorf("the first shim removed the second's socket: %v", err)
	}
	removeSecond()
	if _, err := os.Lstat(path); err == nil {
		t.Error("the second shim left its socket")
	}
}
