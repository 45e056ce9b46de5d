package envd

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/bellglass/bellglass/sandbox"
	"github.com/bellglass/bellglass/test/assert"
)

// These requests are all settled before a sandbox is needed.
func newServer(t *testing.T) (*Handler, *httptest.Server) {
	h := New(&sandbox.Client{}, "box", nil)
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	t.Cleanup(h.Close)
	return h, server
}

// begin sends the start of a request, and stalls.
func begin(t *testing.T, server *httptest.Server, route, kind string, length int64, body string) net.Conn {
	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	assert.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	_, err = fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: x\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n%s", route, kind, length, body)
	assert.NoError(t, err)
	return conn
}

func answer(t *testing.T, conn net.Conn) string {
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	assert.NoError(t, err)
	body, err := io.ReadAll(response.Body)
	assert.NoError(t, err)
	return response.Status + " " + string(body)
}

func await(t *testing.T, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never came to hold")
		}
	}
}

func TestWhatIsTooLargeIsRefusedUnread(t *testing.T) {
	_, server := newServer(t)
	assert.Contains(t, answer(t, begin(t, server, "/files?path=a", "application/octet-stream", 5<<30, "")), "413", "at most 4 GiB")
	assert.Contains(t, answer(t, begin(t, server, "/process.Process/SendInput", "application/json", maxMessage+1, "")), "400", "larger than 4 MiB")
}

func TestStalledCallersAreBoundedAndEndAtClose(t *testing.T) {
	h, server := newServer(t)
	const route, kind = "/filesystem.Filesystem/RemoveWatcher", "application/json"
	ask := func(size int) string {
		body := "{}" + strings.Repeat(" ", size)
		return answer(t, begin(t, server, route, kind, int64(len(body)), body))
	}
	assert.Contains(t, ask(2<<10), "no such watcher")
	for range maxHeld / maxMessage {
		begin(t, server, route, kind, maxMessage, strings.Repeat(" ", maxMessage-1))
	}
	await(t, func() bool { return h.held.Load() == maxHeld-maxHeld/maxMessage })
	assert.Contains(t, ask(2<<10), "resource_exhausted", "16 MiB")
	assert.Contains(t, ask(0), "no such watcher")

	began := time.Now()
	h.Close()
	assert.Equal(t, "Close has not waited for their silence to run out", time.Since(began) < maxSilence/2, true)
	assert.Equal(t, "the bytes held", h.held.Load(), 0)
	assert.Contains(t, ask(0), "unavailable")
}

func TestAWatcherThatIsNotPolledStopsGrowing(t *testing.T) {
	h, _ := newServer(t)
	p := &polled{expiry: time.NewTimer(watcherLife)}
	h.watchers.byID = map[string]*polled{"id": p}
	kept := 0
	for h.watchers.add(p, fileEvent{}, nil) {
		kept++
	}
	assert.Equal(t, "the events kept", kept, maxUnpolled/eachEvent)
	response, err := h.getWatcherEvents(t.Context(), &watcherID{"id"})
	assert.NoError(t, err)
	assert.Equal(t, "the events polled", len(response.Events), kept)
	_, err = h.getWatcherEvents(t.Context(), &watcherID{"id"})
	assert.Contains(t, fmt.Sprint(err), "data_loss", "poll more often")
}
