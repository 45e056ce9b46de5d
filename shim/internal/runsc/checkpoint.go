package runsc

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/safetext"
)

// imageTimeout allows for gigabytes of memory on a slow disk.
const imageTimeout = 30 * time.Minute

// Checkpoint writes a sandbox's memory into dir. Whatever happens, the sandbox stays as it was.
func (r *Runtime) Checkpoint(ctx context.Context, id, dir string) error {
	// Cached, the image would count against the sandbox's own limit.
	direct := "--direct=" + strconv.FormatBool(takesDirectWrites(dir))
	return call(ctx, "checkpoint", imageTimeout, func(ctx context.Context) error {
		return withErrorLog(func(flag string) error {
			return run(r.command(ctx, flag, "checkpoint", "--leave-running", direct, "--image-path="+dir, id))
		})
	})
}

func takesDirectWrites(dir string) bool {
	file, err := os.OpenFile(dir, unix.O_TMPFILE|unix.O_DIRECT|os.O_RDWR, 0o600)
	return errors.Join(err, file.Close()) == nil
}

// Restore takes the place of StartAlone. If it is lazy, the processes run while
// their memory still loads, and a failure of that ends the sandbox.
func (r *Runtime) Restore(ctx context.Context, id, dir string, lazy bool) error {
	ctx, cancel := context.WithTimeout(ctx, imageTimeout)
	defer cancel()
	byRunsc := func() error {
		return withErrorLog(func(flag string) error {
			cmd := r.command(ctx, flag, "restore", "--detach", "--background="+strconv.FormatBool(lazy), "--image-path="+dir, id)
			r.confine(cmd)
			return run(cmd)
		})
	}
	err := r.launchAlone(ctx, id, byRunsc, func(control *Control) error {
		if r.Platform != "systrap" { // another has a device, which runsc opens
			return byRunsc()
		}
		return control.restore(dir, lazy)
	})
	if err == nil {
		return nil
	}
	// The text can run to pages, and has the cause at its end.
	const most = 300
	text := strings.TrimSpace(err.Error())
	if _, cause, found := strings.Cut(text, "CompleteRestore() failed: "); found {
		text = cause
	}
	return errors.New(safetext.Line(text[max(0, len(text)-most):]))
}

func (c *Control) restore(dir string, lazy bool) error {
	var files []*os.File
	for _, name := range []string{"checkpoint.img", "pages_meta.img", "pages.img"} {
		file, err := os.Open(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		files = append(files, file)
	}
	c.patience = imageTimeout
	c.enclose(files...)
	_, err := ask[struct{}](c, "Restore", struct{ HavePagesFile, Background bool }{true, lazy})
	return err
}

// Pause is the first half of WhileStill, for a wait that may be long.
func (c *Control) Pause() error {
	_, err := ask[struct{}](c, "Pause", struct{}{})
	return err
}

// Resume undoes one Pause.
func (c *Control) Resume() error {
	_, err := ask[struct{}](c, "Resume", struct{}{})
	return err
}
