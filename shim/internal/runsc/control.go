package runsc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/hostpath"
	"github.com/bellglass/bellglass/internal/safetext"
)

// maxReply bounds an answer, whose size the workload can choose.
const maxReply = 64 << 20

// errDeclined is gVisor's own no, as opposed to its silence.
var errDeclined = errors.New("gVisor declined")

// Control is a connection to a sandbox's control socket. It spares the start
// of a runsc for each call. It carries one call at a time, and none after a
// call has had no answer.
type Control struct {
	conn *net.UnixConn
	// patience is how long a call may take. Zero sets no limit.
	patience time.Duration
	enclosed []*os.File
}

// Control connects to a sandbox. Close must follow.
func (r *Runtime) Control(ctx context.Context, sandbox string) (*Control, error) {
	// Its own path is too long for a socket's address.
	socket, err := os.OpenFile(filepath.Join(r.Dir, "state", "runsc-"+sandbox+".sock"), unix.O_PATH, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = socket.Close() }()
	// Its queue is short, and a busy sandbox is slow to empty it.
	for deadline := time.Now().Add(callTimeout); ; time.Sleep(2 * time.Millisecond) {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", hostpath.OfDescriptor(socket.Fd()))
		if err == nil {
			return &Control{conn: conn.(*net.UnixConn), patience: callTimeout}, nil
		} else if !errors.Is(err, unix.EAGAIN) || time.Now().After(deadline) {
			return nil, err
		}
	}
}

// Close ends the connection.
func (c *Control) Close() { _ = c.conn.Close() }

// enclose sends the files with the next call.
func (c *Control) enclose(files ...*os.File) { c.enclosed = files }

func (c *Control) send(request []byte) error {
	var fds []int
	for _, file := range c.enclosed {
		fds = append(fds, int(file.Fd()))
	}
	var rights []byte
	if fds != nil {
		rights = unix.UnixRights(fds...)
	}
	n, _, err := c.conn.WriteMsgUnix(request, rights, nil)
	if c.enclosed = nil; err == nil && n < len(request) {
		_, err = c.conn.Write(request[n:])
	}
	return err
}

func ask[Result, Arg any](c *Control, method string, arg Arg) (Result, error) {
	return invoke[Result](c, "containerManager."+method, arg)
}

func invoke[Result, Arg any](c *Control, method string, arg Arg) (Result, error) {
	var reply struct {
		Success bool
		Err     string
		Result  Result
	}
	// Not an Encoder: gVisor would take its final newline for the start of the next call.
	request, err := json.Marshal(struct {
		Method string `json:"method"`
		Arg    Arg    `json:"arg"`
	}{method, arg})
	var deadline time.Time
	if c.patience > 0 {
		deadline = time.Now().Add(c.patience)
	}
	if err == nil {
		err = c.conn.SetDeadline(deadline)
	}
	if err == nil {
		err = c.send(request)
	}
	if err == nil {
		err = json.NewDecoder(io.LimitReader(c.conn, maxReply)).Decode(&reply)
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		c.Close()
		err = fmt.Errorf("the sandbox did not answer: %w", context.DeadlineExceeded)
	case err != nil:
		c.Close()
	case !reply.Success:
		err = fmt.Errorf("%w: %s", errDeclined, safetext.Line(reply.Err))
	}
	if err != nil {
		err = fmt.Errorf("gVisor's %s: %w", method, err)
	}
	return reply.Result, err
}

// Listed is a process, which may be a zombie. Its numbers are those of the
// sandbox's outermost PID namespace, and an exec's Parent is zero.
type Listed struct {
	PID    int32 `json:"pid"`
	Parent int32 `json:"ppid"`
	Group  int32 `json:"pgid"`
	// Threads has one ID for each.
	Threads []int32 `json:"threads"`
}

// List returns a container's processes, or with no container the sandbox's.
func (c *Control) List(container string) ([]Listed, error) {
	return ask[[]Listed](c, "Processes", container)
}

// Kill ends one process of a container, and reports whether it was there.
func (c *Control) Kill(container string, pid int32) (found bool, err error) {
	_, err = ask[struct{}](c, "Signal", struct {
		CID        string
		Signo, PID int32
	}{container, int32(unix.SIGKILL), pid})
	if errors.Is(err, errDeclined) {
		return false, nil
	}
	return err == nil, err
}

// WhileStill calls do while no process of the sandbox runs. After an error the
// sandbox may be stopped for good.
func (c *Control) WhileStill(do func() error) error {
	if _, err := ask[struct{}](c, "Pause", struct{}{}); err != nil {
		return err
	}
	err := do()
	_, resumeErr := ask[struct{}](c, "Resume", struct{}{})
	return errors.Join(err, resumeErr)
}

// Weighed is a live process with the memory that it has mapped.
type Weighed struct {
	Listed
	Session  int32
	Resident int64
}

// Weigh returns every process whose first thread lives. It must be called WhileStill: gVisor reads
// them without a lock, and could crash on one that is ending.
func (c *Control) Weigh() ([]Weighed, error) {
	// The answer also holds each environment, which is never decoded.
	dump, err := ask[[]struct {
		Status struct {
			PID, PPID int32
			KiB       int64 `json:"vm_rss"`
		}
		Stat struct{ PGID, SID int32 }
	}](c, "ProcfsDump", struct{}{})
	all := make([]Weighed, len(dump))
	for i, p := range dump {
		all[i] = Weighed{Listed{PID: p.Status.PID, Parent: p.Status.PPID, Group: p.Stat.PGID}, p.Stat.SID, p.Status.KiB << 10}
	}
	return all, err
}
