package envd

import (
	"context"
	"fmt"
	"strings"
	"syscall"

	"connectrpc.com/connect"
)

// selection names a command by one of two means.
type selection struct {
	Process struct {
		PID uint32 `json:"pid"`
		Tag string `json:"tag"`
	} `json:"process"`
}

func (h *Handler) pidOf(ctx context.Context, s selection) (int, error) {
	if s.Process.Tag == "" {
		return int(s.Process.PID), nil
	}
	sessions, err := h.sessions.List(ctx)
	if err != nil {
		return 0, err
	}
	for _, session := range sessions {
		if session.Tag == s.Process.Tag {
			return session.PID, nil
		}
	}
	return 0, connect.NewError(connect.CodeNotFound, fmt.Errorf("no command runs with the tag %.60q", s.Process.Tag))
}

func (h *Handler) steer(ctx context.Context, s selection, do func(pid int) error) (*empty, error) {
	pid, err := h.pidOf(ctx, s)
	if err != nil {
		return nil, err
	}
	return &empty{}, do(pid)
}

type processInfo struct {
	Config processConfig `json:"config"`
	PID    uint32        `json:"pid"`
	Tag    string        `json:"tag,omitempty"`
}

type listResponse struct {
	Processes []processInfo `json:"processes,omitempty"`
}

func (h *Handler) list(ctx context.Context, _ *empty) (*listResponse, error) {
	sessions, err := h.sessions.List(ctx)
	var response listResponse
	for _, session := range sessions {
		config := processConfig{Cwd: session.Dir, Envs: map[string]string{}}
		if len(session.Args) > 0 {
			config.Cmd, config.Args = session.Args[0], session.Args[1:]
		}
		for _, entry := range session.Env {
			name, value, _ := strings.Cut(entry, "=")
			config.Envs[name] = value
		}
		response.Processes = append(response.Processes, processInfo{config, uint32(session.PID), session.Tag})
	}
	return &response, err
}

type inputRequest struct {
	selection
	Input struct {
		Stdin []byte `json:"stdin"`
		PTY   []byte `json:"pty"`
	} `json:"input"`
}

func (h *Handler) sendInput(ctx context.Context, request *inputRequest) (*empty, error) {
	return h.steer(ctx, request.selection, func(pid int) error {
		return h.sessions.Send(ctx, pid, append(request.Input.Stdin, request.Input.PTY...))
	})
}

func (h *Handler) closeStdin(ctx context.Context, request *selection) (*empty, error) {
	return h.steer(ctx, *request, func(pid int) error { return h.sessions.CloseInput(ctx, pid) })
}

// signal is an enum, which JSON may give by name or by number.
type signal syscall.Signal

func (s *signal) UnmarshalJSON(text []byte) error {
	switch string(text) {
	case `"SIGNAL_SIGKILL"`, "9":
		*s = signal(syscall.SIGKILL)
	case `"SIGNAL_SIGTERM"`, "15":
		*s = signal(syscall.SIGTERM)
	default:
		return fmt.Errorf("the signal %.40s is neither SIGNAL_SIGTERM nor SIGNAL_SIGKILL", text)
	}
	return nil
}

type signalRequest struct {
	selection
	Signal signal `json:"signal"`
}

func (h *Handler) sendSignal(ctx context.Context, request *signalRequest) (*empty, error) {
	return h.steer(ctx, request.selection, func(pid int) error { return h.sessions.Signal(ctx, pid, syscall.Signal(request.Signal)) })
}

type updateRequest struct {
	selection
	PTY *terminal `json:"pty"`
}

func (h *Handler) update(ctx context.Context, request *updateRequest) (*empty, error) {
	if request.PTY == nil {
		return nil, invalid("the update has no size for the terminal")
	}
	return h.steer(ctx, request.selection, func(pid int) error { return h.sessions.Resize(ctx, pid, request.PTY.size()) })
}
