package shim

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"

	"github.com/bellglass/bellglass/internal/hostpath"
	"github.com/bellglass/bellglass/test/assert"
)

// fakeControl is the control socket of a sandbox in which no process is left.
type fakeControl struct {
	mu      sync.Mutex
	methods []string
}

func (f *fakeControl) heard() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return fmt.Sprint(f.methods)
}

func (r *rig) serveControl(id string) *fakeControl {
	state := filepath.Join(workDir(r.file(id)), "state")
	assert.NoError(r.t, os.MkdirAll(state, 0o700))
	folder, err := os.Open(state)
	assert.NoError(r.t, err)
	defer func() { _ = folder.Close() }()
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: hostpath.OfDescriptor(folder.Fd()) + "/runsc-" + id + ".sock"})
	assert.NoError(r.t, err)
	listener.SetUnlinkOnClose(false)
	r.t.Cleanup(func() { _ = listener.Close() })
	f := &fakeControl{}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			f.answer(conn)
		}
	}()
	return f
}

func (f *fakeControl) answer(conn net.Conn) {
	defer func() { _ = conn.Close() }()
	var call struct{ Method string }
	for calls := json.NewDecoder(conn); calls.Decode(&call) == nil; {
		f.mu.Lock()
		f.methods = append(f.methods, filepath.Ext(call.Method)[1:])
		f.mu.Unlock()
		_, _ = fmt.Fprintf(conn, `{"success": %t}`, call.Method != "containerManager.Signal")
	}
}
