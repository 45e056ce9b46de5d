package sandbox

import (
	"context"
	"slices"
	"strconv"

	"github.com/bellglass/bellglass/internal/wire/inside"
)

// FileEventKind says what happened to an entry.
type FileEventKind string

// The kinds. An entry that is renamed gives FileRenamed under its old name, and FileCreated under the new.
const (
	FileCreated FileEventKind = inside.Created
	FileWritten FileEventKind = inside.Written
	FileRemoved FileEventKind = inside.Removed
	FileRenamed FileEventKind = inside.Renamed
	// FileAltered is a change of its mode, its times or its attributes.
	FileAltered FileEventKind = inside.Altered
)

// FileEvent is a change in a watched folder.
type FileEvent struct {
	Kind FileEventKind
	// Name counts from the watched folder.
	Name string
	// Info is nil if the entry has gone.
	Info *FileInfo
}

// Watcher tells of the changes in a folder.
type Watcher struct{ link *link }

// Watch returns once it watches a folder, with paths and errors as for [Client.Stat].
// It sees what the sandbox does, and not what the host does to a mount. The watch lasts
// until ctx ends, and the caller must close it.
func (c *Client) Watch(ctx context.Context, id, path string, recursive bool) (*Watcher, error) {
	l, err := c.workOnFiles(ctx, id, "cannot watch the folder", 0, inside.FileWatch, path, strconv.FormatBool(recursive))
	if err != nil {
		return nil, err
	}
	if _, err := hearDue[inside.Change](l); err != nil {
		return nil, l.finish(err)
	}
	return &Watcher{l}, nil
}

// Next waits for a change. After an error there are no more: the folder has gone,
// changes were lost, or the watch has ended.
func (w *Watcher) Next() (FileEvent, error) {
	change, err := hearDue[inside.Change](w.link)
	event := FileEvent{Kind: FileEventKind(change.Kind), Name: string(change.Name)}
	if err == nil && !slices.Contains([]FileEventKind{FileCreated, FileWritten, FileRemoved, FileRenamed, FileAltered}, event.Kind) {
		err = inside.ErrMalformed
	}
	if err != nil {
		return FileEvent{}, w.link.finish(err)
	}
	if change.Entry != nil {
		event.Info = new(newFileInfo(*change.Entry))
	}
	return event, nil
}

// Close ends the watch, and a call of Next that waits.
func (w *Watcher) Close() { w.link.close(false) }
