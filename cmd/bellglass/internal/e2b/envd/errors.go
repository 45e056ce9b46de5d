package envd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"syscall"

	"connectrpc.com/connect"

	"github.com/bellglass/bellglass/sandbox"
)

var (
	errClosed = errors.New("the sandbox is being paused or killed, or the server is stopping")
	errGone   = errors.New("the sandbox does not run")
)

func invalid(format string, args ...any) error {
	return connect.NewError(connect.CodeInvalidArgument, fmt.Errorf(format, args...))
}

// codeOf matters, since the SDKs pick an exception by it, and some answers too, as that of exists.
func codeOf(err error) connect.Code {
	if coded, ok := errors.AsType[*connect.Error](err); ok {
		return coded.Code()
	}
	switch errno, _ := errors.AsType[syscall.Errno](err); errno {
	case syscall.ENOENT, syscall.ESRCH:
		return connect.CodeNotFound
	case syscall.EEXIST:
		return connect.CodeAlreadyExists
	case syscall.EACCES, syscall.EPERM, syscall.EROFS:
		return connect.CodePermissionDenied
	case syscall.EAGAIN, syscall.EMFILE:
		return connect.CodeResourceExhausted
	case syscall.EINVAL, syscall.ENOTDIR, syscall.EISDIR, syscall.ELOOP, syscall.ENAMETOOLONG, syscall.E2BIG, syscall.EFBIG, syscall.ENOTTY:
		return connect.CodeInvalidArgument
	case syscall.EPIPE, syscall.ENOTEMPTY, syscall.ENOSPC, syscall.EDQUOT, syscall.ENOBUFS:
		return connect.CodeFailedPrecondition
	}
	switch {
	case errors.Is(err, errClosed), errors.Is(err, errGone):
		return connect.CodeUnavailable
	case errors.Is(err, context.DeadlineExceeded):
		return connect.CodeDeadlineExceeded
	case errors.Is(err, context.Canceled):
		return connect.CodeCanceled
	case errors.Is(err, sandbox.ErrRefused):
		return connect.CodeInvalidArgument
	}
	return connect.CodeInternal
}

// explain puts the end of the sandbox, or of this Handler, in the place of what it has caused.
func (h *Handler) explain(ctx context.Context, err error) error {
	_, coded := errors.AsType[*connect.Error](err)
	switch code := codeOf(err); {
	case h.open.Err() != nil:
		return errClosed
	case coded || ctx.Err() != nil || code != connect.CodeInternal && !errors.Is(err, sandbox.ErrRefused):
		return err
	case !h.client.IsRunning(ctx, h.id):
		return errGone
	}
	return err
}

func coded(err error) *connect.Error {
	if own, ok := errors.AsType[*connect.Error](err); ok {
		return own
	}
	return connect.NewError(codeOf(err), err)
}

// IsRPC tells a request of the Connect protocol from a plain one.
func IsRPC(r *http.Request) bool {
	return strings.HasPrefix(r.URL.Path, "/process.") || strings.HasPrefix(r.URL.Path, "/filesystem.")
}

// writeError answers in the form that the request's protocol has for errors.
func writeError(w http.ResponseWriter, r *http.Request, err error) {
	if IsRPC(r) {
		_ = connect.NewErrorWriter().Write(w, r, coded(err)) // unless the caller has left
		return
	}
	Reply(w, statusOf(err), struct {
		Code    int    `json:"code"`
		Message string `json:"message"`
	}{statusOf(err), coded(err).Message()})
}

func statusOf(err error) int {
	switch code := codeOf(err); {
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return http.StatusInsufficientStorage
	case errors.Is(err, syscall.EFBIG):
		return http.StatusRequestEntityTooLarge
	case code == connect.CodeNotFound:
		return http.StatusNotFound
	case code == connect.CodePermissionDenied:
		return http.StatusForbidden
	case code == connect.CodeResourceExhausted:
		return http.StatusTooManyRequests
	case code == connect.CodeUnavailable:
		return http.StatusBadGateway // which the SDKs take for a sandbox that has ended
	case code == connect.CodeUnimplemented:
		return http.StatusNotImplemented
	case code == connect.CodeInternal:
		return http.StatusInternalServerError
	}
	return http.StatusBadRequest
}

// Reply answers with JSON.
func Reply[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // unless the caller has left
}
