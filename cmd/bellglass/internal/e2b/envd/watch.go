package envd

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"time"

	"connectrpc.com/connect"

	"github.com/bellglass/bellglass/sandbox"
)

const (
	// maxUnpolled bounds the bytes of the events that a watcher keeps for the next poll.
	maxUnpolled = 1 << 20
	// eachEvent is about what an event or an attribute takes, besides its texts.
	eachEvent = 128
	// watcherLife is how long a watcher lasts with no poll, since its caller may have died.
	watcherLife = time.Hour
)

type watchRequest struct {
	pathRequest
	Recursive    bool `json:"recursive"`
	IncludeEntry bool `json:"includeEntry"`
}

type fileEvent struct {
	Name  string `json:"name"`
	Type  string `json:"type"`
	Entry *entry `json:"entry,omitempty"`
}

func (request *watchRequest) next(watcher *sandbox.Watcher) (fileEvent, error) {
	change, err := watcher.Next()
	event := fileEvent{Name: change.Name, Type: "EVENT_TYPE_" + strings.ToUpper(string(change.Kind))}
	if request.IncludeEntry && change.Info != nil {
		event.Entry = new(newEntry(*change.Info))
	}
	return event, err
}

func (e fileEvent) weight() int {
	size := eachEvent + len(e.Name)
	if e.Entry != nil {
		size += eachEvent + len(e.Entry.Path) + len(e.Entry.SymlinkTarget) + len(e.Entry.Owner) + len(e.Entry.Group)
		for name, value := range e.Entry.Metadata {
			size += eachEvent + len(name) + len(value)
		}
	}
	return size
}

// watchResponse has one of its fields set.
type watchResponse struct {
	Start      *empty     `json:"start,omitempty"`
	Filesystem *fileEvent `json:"filesystem,omitempty"`
	Keepalive  *empty     `json:"keepalive,omitempty"`
}

func (h *Handler) watchDir(ctx context.Context, request *watchRequest, to *events[watchResponse]) error {
	if err := h.watching.enter("watches"); err != nil {
		return err
	}
	defer h.watching.leave()
	watcher, err := h.client.Watch(ctx, h.id, resolve(request.Path), request.Recursive)
	if err != nil {
		return err
	}
	defer watcher.Close()
	err = to.send(watchResponse{Start: &empty{}})
	defer to.keepAlive(watchResponse{Keepalive: &empty{}})()
	for err == nil {
		var event fileEvent
		if event, err = request.next(watcher); err == nil {
			err = to.send(watchResponse{Filesystem: &event})
		}
	}
	return err
}

// watchers are the watches that are polled, as Python's blocking client does.
type watchers struct {
	mu   sync.Mutex // guards byID, and the events, size and err of each
	byID map[string]*polled
}

type polled struct {
	// end frees its place, and returns when its exec has gone.
	end    func()
	expiry *time.Timer

	events []fileEvent
	size   int
	// err is told once the events before it have been.
	err error
}

type watcherID struct {
	WatcherID string `json:"watcherId"`
}

func (h *Handler) createWatcher(ctx context.Context, request *watchRequest) (*watcherID, error) {
	if err := h.watching.enter("watches"); err != nil {
		return nil, err
	}
	lasting, cancel := context.WithCancel(h.open)
	unbind := context.AfterFunc(ctx, cancel)
	watcher, err := h.client.Watch(lasting, h.id, resolve(request.Path), request.Recursive)
	if unbind(); err != nil {
		cancel()
		h.watching.leave()
		return nil, err
	}
	id, all := rand.Text(), &h.watchers
	p := &polled{end: sync.OnceFunc(func() {
		cancel()
		watcher.Close()
		h.watching.leave()
	})}
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byID == nil {
		all.byID = map[string]*polled{}
	}
	all.byID[id], p.expiry = p, time.AfterFunc(watcherLife, func() { all.remove(id) })
	context.AfterFunc(lasting, func() { all.remove(id) })
	h.working.Go(func() {
		defer watcher.Close()
		for more := true; more; {
			event, err := request.next(watcher)
			more = all.add(p, event, err)
		}
	})
	return &watcherID{id}, nil
}

func (all *watchers) add(p *polled, event fileEvent, err error) (more bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if p.size += event.weight(); err == nil && p.size > maxUnpolled {
		err = connect.NewError(connect.CodeDataLoss, errors.New("too many changes came between two polls, and the watch has ended (hint: poll more often)"))
	}
	if p.err = err; err == nil {
		p.events = append(p.events, event)
	}
	return err == nil
}

func (all *watchers) remove(id string) (found bool) {
	all.mu.Lock()
	p := all.byID[id]
	delete(all.byID, id)
	all.mu.Unlock()
	if p != nil {
		p.expiry.Stop()
		p.end()
	}
	return p != nil
}

func errNoWatcher() error {
	return connect.NewError(connect.CodeNotFound, errors.New("there is no such watcher: a pause, a restart of the server or an hour with no poll ends one"))
}

type watcherEvents struct {
	Events []fileEvent `json:"events,omitempty"`
}

func (h *Handler) getWatcherEvents(_ context.Context, request *watcherID) (*watcherEvents, error) {
	h.watchers.mu.Lock()
	defer h.watchers.mu.Unlock()
	p := h.watchers.byID[request.WatcherID]
	if p == nil {
		return nil, errNoWatcher()
	} else if len(p.events) == 0 && p.err != nil {
		return nil, p.err
	}
	response := &watcherEvents{p.events}
	p.events, p.size = nil, 0
	p.expiry.Reset(watcherLife)
	return response, nil
}

func (h *Handler) removeWatcher(_ context.Context, request *watcherID) (*empty, error) {
	if !h.watchers.remove(request.WatcherID) {
		return nil, errNoWatcher()
	}
	return &empty{}, nil
}
