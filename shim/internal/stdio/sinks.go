package stdio

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/containerd/containerd/v2/cmd/containerd-shim-runc-v2/process"
	endpoints "github.com/containerd/containerd/v2/pkg/stdio"
	"github.com/containerd/fifo"
	runc "github.com/containerd/go-runc"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/fault"
)

// openTimeout is how long a client has to open its end of a fifo.
const openTimeout = 30 * time.Second

// sinks are where the client wants the output. Either may be nil.
type sinks struct {
	stdout, stderr io.WriteCloser
	// isLog is set for a file or a logging program.
	isLog bool
	held  []io.Closer
}

func openSinks(ctx context.Context, id string, e endpoints.Stdio) (_ *sinks, err error) {
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	s := &sinks{}
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	if address := cmp.Or(e.Stdout, e.Stderr); strings.HasPrefix(address, "binary://") || strings.HasPrefix(address, "binary-v2://") {
		return s, s.startLogger(ctx, id, address)
	}
	if s.stdout, err = s.open(ctx, e.Stdout); err != nil || e.Terminal {
		return s, err
	}
	s.stderr, err = s.open(ctx, e.Stderr)
	return s, err
}

func (s *sinks) startLogger(ctx context.Context, id, address string) error {
	uri, err := url.Parse(address)
	if err != nil {
		return err
	}
	logger, err := process.NewBinaryIO(ctx, id, uri)
	if err != nil {
		return err
	}
	s.held, s.isLog = append(s.held, logger), true
	var ends exec.Cmd // the only way to get at the logger's pipes
	logger.Set(&ends)
	s.stdout, s.stderr = ends.Stdout.(io.WriteCloser), ends.Stderr.(io.WriteCloser)
	return logger.(runc.StartCloser).CloseAfterStart()
}

func (s *sinks) open(ctx context.Context, address string) (io.WriteCloser, error) {
	if address == "" {
		return nil, nil
	}
	path := address
	if !filepath.IsAbs(address) {
		uri, err := url.Parse(address)
		if err != nil || uri.Scheme != "file" && uri.Scheme != "fifo" {
			return nil, fault.Failf("use a fifo, file:// or binary://", "cannot send output to %q", address)
		}
		path = uri.Path
	}
	if isFifo, err := fifo.IsFifo(path); err != nil {
		return nil, err
	} else if isFifo {
		return s.openFifo(ctx, path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	s.isLog = true
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return nil, err
	}
	return file, nil
}

// openFifo waits for the client's reader, then holds a reader too: output
// waits, and is not lost, while containerd restarts.
func (s *sinks) openFifo(ctx context.Context, path string) (io.WriteCloser, error) {
	w, err := fifo.OpenFifo(ctx, path, unix.O_WRONLY, 0)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	r, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		_ = w.Close()
		return nil, err
	}
	s.held = append(s.held, r)
	return w, nil
}

func (s *sinks) close() {
	for _, c := range append([]io.Closer{s.stdout, s.stderr}, s.held...) {
		if c != nil {
			_ = c.Close()
		}
	}
}
