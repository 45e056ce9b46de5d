package mcp

import (
	"context"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// streams is the SDK's transport, but never answers a call that was cancelled. The SDK
// does under all but the newest protocol, and clients report such an answer as an error.
type streams struct {
	io.Reader
	io.Writer
}

func (streams) Close() error { return nil }

func (s streams) Connect(ctx context.Context) (mcp.Connection, error) {
	requests, feed := io.Pipe()
	// The SDK's own bound ends the connection. Only a message of many lines can reach it.
	inner, err := (&mcp.IOTransport{Reader: requests, Writer: s, MaxLineLength: 2 * maxRequest}).Connect(ctx)
	if err != nil {
		return nil, err
	}
	go func() {
		_ = feed.CloseWithError(passRequests(feed, s, func(refusal *jsonrpc.Response) error { return inner.Write(ctx, refusal) }))
	}()
	return &connection{Connection: inner}, nil
}

type connection struct {
	mcp.Connection
	// cancelled holds the IDs of such calls, until they end.
	cancelled sync.Map
}

// DropResponse is called by the SDK when a call that has no answer yet is cancelled.
func (c *connection) DropResponse(id jsonrpc.ID) { c.cancelled.Store(id, true) }

func (c *connection) Write(ctx context.Context, message jsonrpc.Message) error {
	if response, ok := message.(*jsonrpc.Response); ok && c.cancelled.CompareAndDelete(response.ID, true) {
		return nil
	}
	return c.Connection.Write(ctx, message)
}
