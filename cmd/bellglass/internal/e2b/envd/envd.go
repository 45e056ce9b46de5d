// Package envd serves the half of E2B's protocol that E2B runs inside each
// sandbox: commands, terminals and files. Here it runs on the host, and only
// translates to package sandbox. Callers are not trusted. Package e2b has
// authenticated them, and bounds their number.
package envd

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"

	"github.com/bellglass/bellglass/sandbox"
)

const (
	// Version is the release of E2B's own that has the same features. The SDKs choose their requests by it.
	Version = "0.6.4"
	// Port is the one that the SDKs name for these requests.
	Port = 49983
)

// closeGrace is the time that a request has to tell its caller of a Close.
const closeGrace = time.Second

// Handler serves one sandbox. It holds nothing of a command but the streams of
// its callers, so a new Handler finds the commands of an earlier one.
type Handler struct {
	client   *sandbox.Client
	id       string
	env      map[string]string
	sessions *sandbox.Sessions
	watchers watchers
	routes   *http.ServeMux

	watching gate
	// held counts the bytes of the messages that are being served.
	held atomic.Int64

	// open ends at Close, and patient a little later.
	open, patient context.Context
	close, abort  context.CancelFunc
	admitting     sync.RWMutex // held to end open, and shared to add to working
	working       sync.WaitGroup
}

// New serves the sandbox id. env holds variables for each command.
func New(client *sandbox.Client, id string, env map[string]string) *Handler {
	h := &Handler{
		client: client, id: id, env: env, sessions: client.Sessions(id), routes: http.NewServeMux(),
		watching: make(gate, maxWatches),
	}
	h.open, h.close = context.WithCancel(context.Background())
	h.patient, h.abort = context.WithCancel(context.Background())

	// A gate is held until the answer is written, so it also bounds what slow readers can hold.
	attached, listing, filing, transfers := make(gate, maxAttached), make(gate, maxListings), make(gate, maxFileCalls), make(gate, maxTransfers)
	const process, filesystem = "/process.Process/", "/filesystem.Filesystem/"
	stream(h, process+"Start", h.start, attached.refuse("streams of commands"))
	stream(h, process+"Connect", h.connect, attached.refuse("streams of commands"))
	unary(h, process+"List", h.list, listing.queue)
	unary(h, process+"SendInput", h.sendInput, ungated)
	unary(h, process+"CloseStdin", h.closeStdin, ungated)
	unary(h, process+"SendSignal", h.sendSignal, ungated)
	unary(h, process+"Update", h.update, ungated)
	unary(h, filesystem+"Stat", h.stat, filing.queue)
	unary(h, filesystem+"MakeDir", h.makeDir, filing.queue)
	unary(h, filesystem+"Move", h.move, filing.queue)
	unary(h, filesystem+"Remove", h.remove, filing.queue)
	unary(h, filesystem+"ListDir", h.listDir, listing.queue)
	stream(h, filesystem+"WatchDir", h.watchDir, ungated)
	unary(h, filesystem+"CreateWatcher", h.createWatcher, ungated)
	unary(h, filesystem+"GetWatcherEvents", h.getWatcherEvents, listing.queue)
	unary(h, filesystem+"RemoveWatcher", h.removeWatcher, ungated)
	h.routes.Handle("GET /files", transfers.queue(h.plain(h.download)))
	h.routes.Handle("POST /files", transfers.queue(h.plain(h.upload)))
	h.routes.Handle("GET /health", h.plain(h.health))
	h.routes.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		writeError(w, r, connect.NewError(connect.CodeUnimplemented, fmt.Errorf("bellglass does not serve %s %.100q", r.Method, r.URL.Path)))
	})
	return h
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !h.admit() {
		writeError(w, r, errClosed)
		return
	}
	defer h.working.Done()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(h.open, cancel)()

	// Only a deadline frees a request whose caller neither reads nor writes.
	connection, aborted := http.NewResponseController(w), make(chan struct{})
	spare := context.AfterFunc(h.patient, func() {
		_, _ = connection.SetReadDeadline(time.Now()), connection.SetWriteDeadline(time.Now()) // it may have closed
		close(aborted)
	})
	defer func() {
		if !spare() {
			<-aborted
		}
	}()
	r = r.WithContext(ctx)
	r.Body = &livelyBody{r.Body, ctx, connection}
	h.routes.ServeHTTP(w, r)
}

func (h *Handler) admit() bool {
	h.admitting.RLock()
	defer h.admitting.RUnlock()
	if h.open.Err() != nil {
		return false
	}
	h.working.Add(1)
	return true
}

// Close ends all streams and watchers, and waits for their execs to go. Commands run on.
func (h *Handler) Close() {
	h.admitting.Lock()
	h.close()
	h.admitting.Unlock()
	defer time.AfterFunc(closeGrace, h.abort).Stop()
	h.working.Wait()
	h.sessions.Close()
}

func (h *Handler) health(w http.ResponseWriter, r *http.Request) error {
	if !h.client.IsRunning(r.Context(), h.id) {
		return errGone
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
