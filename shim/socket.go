package shim

import (
	"bytes"
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"

	containerd "github.com/containerd/containerd/v2/pkg/shim"
	"golang.org/x/sys/unix"
)

// socketMark starts the name of our sockets, in a folder that all shims share.
const socketMark = "bg-"

// socketAddress is containerd's usual address for a sandbox, with our mark in
// the place of its first digits: the path has no room to grow.
func socketAddress(ctx context.Context, dir, containerdAddress, id string) (string, error) {
	address, err := containerd.CreateSocketAddress(ctx, dir, containerdAddress, id, false)
	if err != nil {
		return "", err
	}
	name := strings.LastIndex(address, "/") + 1
	return address[:name] + socketMark + address[name+len(socketMark):], nil
}

// socketRemover returns a function that removes the socket now at path, unless
// a second try with the same ID has since put its own there.
func socketRemover(path string) func() {
	ours, unknown := os.Lstat(path)
	return sync.OnceFunc(func() {
		if now, err := os.Lstat(path); err == nil && unknown == nil && os.SameFile(ours, now) {
			_ = os.Remove(path) // else the next sweep does
		}
	})
}

// sweepSockets removes those of shims that died before containerd had connected
// to them. containerd runs no cleanup for such a shim.
func sweepSockets(dir string) {
	entries, _ := os.ReadDir(dir)
	// Read second, so that it lists each of the entries that is alive.
	bound, err := os.ReadFile("/proc/net/unix")
	if err != nil {
		return
	}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), socketMark) || bytes.Contains(bound, []byte(entry.Name())) {
			continue
		}
		// The list covers only this network namespace.
		path := filepath.Join(dir, entry.Name())
		if conn, err := net.Dial("unix", path); err == nil {
			_ = conn.Close()
		} else if errors.Is(err, unix.ECONNREFUSED) {
			_ = os.Remove(path) // another shim may be sweeping too
		}
	}
}
