// Package dockerd is the CLI's view of Docker Engine: its process, its
// daemon.json, and as much of its API as a trial run needs.
package dockerd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"strings"

	"github.com/bellglass/bellglass/internal/fault"
)

const (
	// RuntimeName is what follows docker run --runtime.
	RuntimeName   = "bellglass"
	defaultSocket = "/var/run/docker.sock"
	maxAnswer     = 4 << 20
)

// Client talks to the Docker of this machine.
type Client struct {
	Socket string
	http   http.Client
}

// NewClient uses the socket that $DOCKER_HOST names, or else the usual one.
func NewClient() *Client {
	c := &Client{Socket: defaultSocket}
	if named, local := strings.CutPrefix(os.Getenv("DOCKER_HOST"), "unix://"); local {
		c.Socket = named
	}
	c.http.Transport = &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", c.Socket)
	}}
	return c
}

// Info is what a running Docker says of itself.
type Info struct {
	ServerVersion, Driver string
	Runtimes              map[string]struct{}
}

// HasRuntime reports whether Docker knows RuntimeName.
func (i Info) HasRuntime() bool {
	_, found := i.Runtimes[RuntimeName]
	return found
}

// Info fails where no Docker answers.
func (c *Client) Info(ctx context.Context) (info Info, err error) {
	answer, err := c.call(ctx, http.MethodGet, "/info", "", nil)
	if err != nil {
		return info, err
	}
	return info, json.Unmarshal(answer, &info)
}

func (c *Client) call(ctx context.Context, method, path, contentType string, body io.Reader) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://docker"+path, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", cmp.Or(contentType, "application/json"))
	response, err := c.http.Do(request)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return nil, &fault.Error{Cause: "no permission to use Docker at " + c.Socket, Hint: "use sudo", Err: err}
	case err != nil:
		return nil, &fault.Error{Cause: "no Docker answers at " + c.Socket, Hint: "start it, or name its socket in $DOCKER_HOST", Err: err}
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if err != nil || response.StatusCode < http.StatusBadRequest {
		return answer, err
	}
	var failure struct{ Message string }
	_ = json.Unmarshal(answer, &failure) // the status then stands in
	return nil, errors.New(cmp.Or(failure.Message, response.Status))
}
