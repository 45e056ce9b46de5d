package sandbox

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/safetext"
	"github.com/bellglass/bellglass/internal/savedtree"
	"github.com/bellglass/bellglass/internal/snapshot"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/internal/wire/inside"
	"github.com/bellglass/bellglass/sandbox/internal/task"
)

// snapshotTimeout bounds the inside half of a save or a restore.
const snapshotTimeout = 10 * time.Minute

// saveFiles writes a draft's files, and completes the manifest.
func (c *Client) saveFiles(ctx context.Context, box *task.Container, store snapshot.Store, draft *snapshot.Draft, manifest *snapshot.Manifest) error {
	file, err := os.OpenFile(filepath.Join(draft.Dir, snapshot.Files), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return store.Unwritable(err)
	}
	defer func() { _ = file.Close() }() // Commit syncs it
	plan, planned := io.Pipe()
	stream, streamed := io.Pipe()
	var running sync.WaitGroup
	var insideErr error
	running.Go(func() {
		insideErr = c.runInsideHalf(ctx, box.ID, Command{Args: []string{inside.Save, draft.Name}, Stdin: plan, Stdout: streamed})
		_, _ = plan.Close(), streamed.Close()
	})

	var scratch wire.Scratch
	var summary savedtree.Summary
	// Its first byte says that the sandbox is still, so that the plan holds.
	first := make([]byte, 1)
	if _, err = io.ReadFull(stream, first); err != nil {
		err = savedtree.ErrCut
	} else if scratch, err = box.Scratch(ctx); err == nil {
		running.Go(func() { _ = planned.CloseWithError(savedtree.Plan(planned, foldersOf(scratch))) })
		kept := &boundedFile{file: file, store: store, left: scratch.Room, more: func() (int64, error) { return box.ImageSize(ctx) }}
		summary, err = savedtree.Check(io.TeeReader(io.MultiReader(strings.NewReader(string(first)), stream), kept))
		err = cmp.Or(kept.err, err)
	}
	_, _ = stream.Close(), planned.Close()
	running.Wait()
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case insideErr != nil && (err == nil || errors.Is(err, savedtree.ErrCut)):
		return insideErr
	case errors.Is(err, savedtree.ErrCut) || errors.Is(err, savedtree.ErrMalformed):
		return fault.Failf("try again, once the sandbox's programs have ended", "cannot save the sandbox %s: %w", box.ID, err)
	case err != nil:
		return err
	}
	manifest.Entries = summary.Entries
	for _, folder := range scratch.Folders {
		// The profile itself provides the last two, as layers or not.
		if slices.Contains(summary.Filled, folder.Path) && folder.IsLayer && folder.Path != "/tmp" && folder.Path != "/var/tmp" {
			manifest.Layers = append(manifest.Layers, folder.Path)
		}
	}
	return nil
}

func foldersOf(scratch wire.Scratch) (folders []savedtree.Folder) {
	for _, folder := range scratch.Folders {
		folders = append(folders, savedtree.Folder{Path: folder.Path, Upper: folder.Upper, Marks: folder.Marks})
	}
	return folders
}

// boundedFile takes no more than the sandbox can hold, whatever that sends.
type boundedFile struct {
	file  *os.File
	store snapshot.Store
	left  int64
	// more is asked, once, for the room that the image's own files may take.
	more func() (int64, error)
	err  error
}

func (b *boundedFile) Write(p []byte) (n int, err error) {
	if b.left -= int64(len(p)); b.left < 0 && b.more != nil {
		var more int64
		more, b.err = b.more()
		b.left, b.more = b.left+more, nil
	}
	if b.left < 0 {
		b.err = cmp.Or(b.err, fault.Failf("try again, once its programs have ended", "the sandbox sent more files than it has room for"))
	} else if n, err = b.file.Write(p); err != nil {
		b.err = b.store.Unwritable(err)
	}
	return n, b.err
}

// runInsideHalf runs a verb of our helper that saves or restores.
func (c *Client) runInsideHalf(ctx context.Context, id string, cmd Command) error {
	doing := cmd.Args[0]
	cmd.Args, cmd.Dir, cmd.Timeout, cmd.MaxOutput = append([]string{inside.Init}, cmd.Args...), "/", snapshotTimeout, 4*minMaxOutput
	p, err := c.spawn(ctx, id, cmd)
	result, err := resultOf(id, p, err)
	switch {
	case err != nil || result.ExitCode == 0:
		return err
	case result.Reason == OutOfMemory:
		return fault.Failf("free some memory in it, or give it more with --memory", "cannot %s the sandbox %s: %s", doing, id, result.Error)
	case result.Error != "":
		return fault.Failf("", "cannot %s the sandbox %s: %s", doing, id, result.Error)
	case len(result.Denied) > 0:
		return fault.Failf("add them to syscalls.allow", "cannot %s the sandbox %s: the profile denies calls that this makes: %s",
			doing, id, strings.Join(slices.Sorted(maps.Keys(result.Denied)), ", "))
	case result.ExitCode != statusDeclined:
		return fault.Failf("try again, once it has processes and memory to spare", "cannot %s the sandbox %s: %s", doing, id, safetext.Line(result.complaint()))
	case doing == inside.Restore:
		return fault.Refusef("give it the room and the profile that the saved sandbox had, with --memory, --disk, --writable or --profile",
			"cannot restore the files: %s", safetext.Line(strings.TrimSpace(result.Stderr)))
	}
	return fault.Failf("remove or change that, and save again", "cannot save the sandbox %s: %s", id, safetext.Line(strings.TrimSpace(result.Stderr)))
}
