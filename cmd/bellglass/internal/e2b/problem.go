package e2b

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"connectrpc.com/connect"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/e2b/envd"
	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/sandbox"
)

// problem is an error as E2B's API gives it.
type problem struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (p *problem) Error() string { return p.Message }

func problemf(code int, format string, args ...any) error {
	return &problem{code, fmt.Sprintf(format, args...)}
}

// notServed tells of a part of E2B that bellglass lacks.
func notServed(what, hint string) error {
	return problemf(http.StatusNotImplemented, "%s", fault.Refusef(hint, "bellglass does not serve %s", what))
}

func problemOf(err error) *problem {
	if known, ok := errors.AsType[*problem](err); ok {
		return known
	}
	if errors.Is(err, sandbox.ErrRefused) {
		return &problem{http.StatusBadRequest, err.Error()}
	}
	return &problem{http.StatusInternalServerError, err.Error()}
}

var connectCodes = map[int]connect.Code{
	http.StatusUnauthorized: connect.CodeUnauthenticated, http.StatusForbidden: connect.CodePermissionDenied,
	http.StatusTooManyRequests: connect.CodeResourceExhausted, http.StatusBadGateway: connect.CodeUnavailable,
}

// fail answers in the form that the caller's part of the SDK reads.
func fail(w http.ResponseWriter, r *http.Request, err error) {
	p := problemOf(err)
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(time.Now().Add(readPatience)) // one who reads no refusal must not keep the connection
	if r.ContentLength != 0 {
		// net/http waits for an unread body before it answers.
		_ = control.SetReadDeadline(time.Now().Add(farewell))
	}
	if code, known := connectCodes[p.Code]; known && envd.IsRPC(r) {
		_ = connect.NewErrorWriter().Write(w, r, connect.NewError(code, p)) // the caller may be gone
		return
	}
	envd.Reply(w, p.Code, p)
}

// decode takes an empty body for an empty object.
func decode[T any](w http.ResponseWriter, r *http.Request, limit units.Size) (body T, err error) {
	tooLarge := problemf(http.StatusRequestEntityTooLarge, "the request is larger than %s", limit)
	if r.ContentLength > int64(limit) {
		return body, tooLarge
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(readPatience)) // only a test's writer has no deadline
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, int64(limit)))
	_ = control.SetReadDeadline(time.Time{})
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return body, tooLarge
	}
	if err == nil && len(data) > 0 {
		err = json.Unmarshal(data, &body)
	}
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return body, problemf(http.StatusBadRequest, "the request cannot have %.40s as %s", mistyped.Value, fault.Quote(mistyped.Field))
	} else if err != nil {
		return body, problemf(http.StatusBadRequest, "the request is not valid JSON: %v", err)
	}
	return body, nil
}

// handler answers, or else returns the error to answer with.
type handler func(http.ResponseWriter, *http.Request) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := h(w, r); err != nil {
		fail(w, r, err)
	}
}
