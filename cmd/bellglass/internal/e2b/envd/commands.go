package envd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/sandbox"
)

// ownVariables begins the names by which a call speaks to the shim and to its helper.
const ownVariables = "BELLGLASS_"

type processConfig struct {
	Cmd  string            `json:"cmd"`
	Args []string          `json:"args,omitempty"`
	Envs map[string]string `json:"envs,omitempty"`
	Cwd  string            `json:"cwd,omitempty"`
}

type terminal struct {
	Size struct {
		Cols uint16 `json:"cols"`
		Rows uint16 `json:"rows"`
	} `json:"size"`
}

func (t terminal) size() sandbox.TerminalSize {
	return sandbox.TerminalSize{Columns: t.Size.Cols, Rows: t.Size.Rows}
}

type startRequest struct {
	Process processConfig `json:"process"`
	PTY     *terminal     `json:"pty"`
	Tag     string        `json:"tag"`
	// Stdin is true if left out.
	Stdin *bool `json:"stdin"`
}

type processResponse struct {
	Event processEvent `json:"event"`
}

// processEvent has one of its fields set, and so has output.
type processEvent struct {
	Start     *started `json:"start,omitempty"`
	Data      *output  `json:"data,omitempty"`
	End       *ended   `json:"end,omitempty"`
	Keepalive *empty   `json:"keepalive,omitempty"`
}

type started struct {
	PID uint32 `json:"pid"`
}

type output struct {
	Stdout []byte `json:"stdout,omitempty"`
	Stderr []byte `json:"stderr,omitempty"`
	PTY    []byte `json:"pty,omitempty"`
}

type ended struct {
	ExitCode int32  `json:"exitCode"`
	Exited   bool   `json:"exited"`
	Status   string `json:"status"`
	Error    string `json:"error,omitempty"`
}

func newEnded(exit sandbox.SessionExit) *ended {
	end := &ended{ExitCode: int32(exit.Status), Exited: true, Status: fmt.Sprint("exit status ", exit.Status)}
	if exit.Signal != 0 {
		end = &ended{ExitCode: -1, Status: fmt.Sprint("signal: ", exit.Signal)}
	}
	if end.ExitCode != 0 {
		end.Error = end.Status
	}
	return end
}

func (h *Handler) start(ctx context.Context, request *startRequest, to *events[processResponse]) error {
	asked := request.Process
	env, err := Environment(h.env, asked.Envs)
	if err != nil {
		return invalid("%w", err)
	}
	cmd := sandbox.Command{Args: append([]string{asked.Cmd}, asked.Args...), Env: env, Dir: resolve(asked.Cwd)}
	// As with E2B, the call's time limit is the command's too, even if the caller leaves before it.
	if deadline, ok := ctx.Deadline(); ok {
		cmd.Timeout = max(time.Until(deadline), time.Millisecond)
	}
	options := sandbox.SessionOptions{Tag: request.Tag, Input: request.Stdin == nil || *request.Stdin}
	if request.PTY != nil {
		options.Terminal = new(request.PTY.size())
	}
	session, err := h.client.StartSession(ctx, h.id, cmd, options)
	if errors.Is(err, fs.ErrNotExist) {
		return connect.NewError(connect.CodeInvalidArgument, err)
	} else if err != nil {
		return err
	}
	return h.follow(session, to)
}

// Environment returns NAME=VALUE entries, in which own wins. Its error quotes no value, since one may be a secret.
func Environment(defaults, own map[string]string) (env []string, err error) {
	all := map[string]string{}
	maps.Copy(all, defaults)
	maps.Copy(all, own)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if name == "" || strings.HasPrefix(name, ownVariables) || strings.Contains(name, "=") || strings.ContainsRune(name+all[name], 0) {
			return nil, fault.Refusef("use a name that has no = and does not begin with "+ownVariables+", and no NUL byte", "the variable %.60q is not valid", name)
		}
		env = append(env, name+"="+all[name])
	}
	return env, nil
}

func (h *Handler) connect(ctx context.Context, request *selection, to *events[processResponse]) error {
	pid, err := h.pidOf(ctx, *request)
	if err != nil {
		return err
	}
	session, err := h.client.AttachSession(ctx, h.id, pid)
	if err != nil {
		return err
	}
	return h.follow(session, to)
}

type writerFunc func([]byte) error

func (f writerFunc) Write(p []byte) (int, error) {
	if err := f(p); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (h *Handler) follow(session *sandbox.Session, to *events[processResponse]) error {
	defer h.working.Go(session.Close) // the caller need not wait for the exec's removal
	send := func(event processEvent) error { return to.send(processResponse{event}) }
	if err := send(processEvent{Start: &started{uint32(session.PID)}}); err != nil {
		return err
	}
	defer to.keepAlive(processResponse{processEvent{Keepalive: &empty{}}})()
	exit, err := session.Copy(writerFunc(func(p []byte) error {
		if session.Terminal {
			return send(processEvent{Data: &output{PTY: p}})
		}
		return send(processEvent{Data: &output{Stdout: p}})
	}), writerFunc(func(p []byte) error { return send(processEvent{Data: &output{Stderr: p}}) }))
	if err != nil {
		return err
	} else if exit.TimedOut {
		return connect.NewError(connect.CodeDeadlineExceeded, errors.New("the command was killed at its time limit"))
	}
	return send(processEvent{End: newEnded(exit)})
}
