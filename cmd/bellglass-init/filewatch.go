package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/bellglass/bellglass/internal/filetree"
	"github.com/bellglass/bellglass/internal/wire/inside"
)

const (
	watchedEvents = syscall.IN_CREATE | syscall.IN_MODIFY | syscall.IN_ATTRIB | syscall.IN_DELETE | syscall.IN_MOVE |
		syscall.IN_DELETE_SELF | syscall.IN_MOVE_SELF | syscall.IN_ONLYDIR
	maxWatched = 20_000
)

var errTooManyFolders = inside.Failure{Text: "a watch takes at most 20,000 folders", Errno: syscall.EINVAL}

type watcher struct {
	top       string
	recursive bool
	out       *inside.Sender

	inotify int
	folders map[int]*watched
	// draftMove is the cookie of the latest draft that got its name.
	draftMove uint32
}

type watched struct {
	// path counts from the top.
	path string
	// names tell a new file from one that is replaced, or was told of already.
	names map[string]bool
}

// watch returns only if it fails.
func watch(top string, recursive bool, out *inside.Sender) error {
	inotify, err := syscall.InotifyInit1(syscall.IN_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("inotify_init1", err)
	}
	defer func() { _ = syscall.Close(inotify) }()
	w := &watcher{top: top, recursive: recursive, out: out, inotify: inotify, folders: map[int]*watched{}}
	if err = w.add(".", false); err == nil {
		err = inside.Tell(out, inside.Change{})
	}
	for buffer := make([]byte, 64<<10); err == nil || err == syscall.EINTR; {
		var size int
		size, err = syscall.Read(inotify, buffer)
		for rest := buffer[:max(size, 0)]; err == nil && len(rest) > 0; {
			field := func(i int) uint32 { return binary.NativeEndian.Uint32(rest[4*i:]) }
			name := rest[syscall.SizeofInotifyEvent:][:field(3)]
			err = w.handle(int(int32(field(0))), field(1), field(2), string(bytes.TrimRight(name, "\x00")))
			rest = rest[syscall.SizeofInotifyEvent+len(name):]
		}
	}
	return err
}

// add watches a folder. One that is new may have been filled before that, so its entries are told of.
func (w *watcher) add(path string, isNew bool) error {
	full := filepath.Join(w.top, path)
	if len(w.folders) == maxWatched {
		return errTooManyFolders
	}
	id, err := syscall.InotifyAddWatch(w.inotify, full, watchedEvents)
	if path != "." && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || err == syscall.ENOTDIR) {
		return nil
	} else if err != nil {
		return &fs.PathError{Op: "watch", Path: full, Err: err}
	}
	folder := &watched{path: path, names: map[string]bool{}}
	w.folders[id] = folder
	children, _ := os.ReadDir(full) // it may have gone
	for _, child := range children {
		if filetree.IsDraft(child.Name()) {
			continue
		}
		err := w.arrive(folder, child.Name(), child.IsDir(), isNew)
		if err == nil && isNew && child.Type().IsRegular() {
			err = w.tell(inside.Written, filepath.Join(path, child.Name()))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *watcher) arrive(in *watched, name string, isFolder, isNew bool) (err error) {
	in.names[name] = true
	path := filepath.Join(in.path, name)
	if isNew {
		err = w.tell(inside.Created, path)
	}
	if err == nil && isFolder && w.recursive {
		err = w.add(path, isNew)
	}
	return err
}

// handle shows a file that we wrote through a draft as if it had been written in place.
func (w *watcher) handle(id int, mask, cookie uint32, name string) error {
	has := func(events uint32) bool { return mask&events != 0 }
	in := w.folders[id]
	switch {
	case has(syscall.IN_Q_OVERFLOW):
		return inside.Failure{Text: "changes came faster than they were read, and some are lost", Errno: syscall.ENOBUFS}
	case in == nil:
		return nil
	case in.path == "." && name == "" && has(syscall.IN_DELETE_SELF|syscall.IN_MOVE_SELF|syscall.IN_IGNORED):
		return &fs.PathError{Op: "watch", Path: w.top, Err: syscall.ENOENT}
	case has(syscall.IN_IGNORED):
		delete(w.folders, id)
		return nil
	case name == "":
		return nil // its parent tells of it
	case filetree.IsDraft(name):
		if has(syscall.IN_MOVED_FROM) {
			w.draftMove = cookie
		}
		return nil
	}
	switch path := filepath.Join(in.path, name); {
	case has(syscall.IN_MOVED_TO) && cookie == w.draftMove:
		return errors.Join(w.arrive(in, name, false, !in.names[name]), w.tell(inside.Written, path))
	case has(syscall.IN_MOVED_TO), has(syscall.IN_CREATE) && !in.names[name]:
		return w.arrive(in, name, has(syscall.IN_ISDIR), true)
	case has(syscall.IN_MODIFY):
		return w.tell(inside.Written, path)
	case has(syscall.IN_ATTRIB):
		return w.tell(inside.Altered, path)
	case has(syscall.IN_DELETE):
		delete(in.names, name)
		return w.tell(inside.Removed, path)
	case has(syscall.IN_MOVED_FROM):
		if delete(in.names, name); has(syscall.IN_ISDIR) {
			w.forget(path)
		}
		return w.tell(inside.Renamed, path)
	}
	return nil
}

// forget stops watching a tree that has moved.
func (w *watcher) forget(path string) {
	for id, folder := range w.folders {
		if strings.HasPrefix(folder.path+"/", path+"/") {
			_, _ = syscall.InotifyRmWatch(w.inotify, uint32(id)) // it may have gone
			delete(w.folders, id)
		}
	}
}

func (w *watcher) tell(kind, path string) error {
	change := inside.Change{Kind: kind, Name: []byte(path)}
	if entry, err := describe(filepath.Join(w.top, path)); err == nil && kind != inside.Removed && kind != inside.Renamed {
		change.Entry = &entry
	}
	return inside.Tell(w.out, change)
}
