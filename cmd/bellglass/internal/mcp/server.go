// Package mcp offers one sandbox to a client of the Model Context Protocol, as
// tools. A model chooses what runs inside, and nothing about the sandbox itself.
package mcp

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/version"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/sandbox"
	"github.com/bellglass/bellglass/spec"
)

// Serve speaks the protocol on in and out until in or ctx ends, and then removes
// the sandbox. The log is for a person.
func Serve(ctx context.Context, client *sandbox.Client, options sandbox.Options, in io.Reader, out, log io.Writer) error {
	// The file may be in the workspace, where a model could rewrite it before a reset.
	if profiles.IsFile(options.Profile) {
		text, err := profiles.ReadFile(options.Profile, options.Profile)
		if err != nil {
			return fault.Refuse(err)
		}
		options.ProfileText = append([]byte{}, text...)
	}
	s := openSession(ctx, client, options, log)
	server := mcp.NewServer(&mcp.Implementation{Name: "bellglass", Version: version.Version}, &mcp.ServerOptions{
		Instructions: instructions(options), Capabilities: &mcp.ServerCapabilities{},
	})
	add(server, s, runCommandTool, runCommand)
	add(server, s, jobTool, attendJob)
	add(server, s, runPythonTool, runPython)
	add(server, s, readFileTool, readFile)
	add(server, s, writeFileTool, writeFile)
	add(server, s, editFileTool, editFile)
	add(server, s, listFilesTool, listFiles)
	add(server, s, resetTool, reset)
	if options.Review {
		add(server, s, diffTool, diff)
	}
	err := server.Run(ctx, streams{in, out})
	if err != nil {
		err = fmt.Errorf("the client's connection ended: %w", err)
	}
	return errors.Join(err, s.close())
}

// instructions tell a model what it would otherwise learn by failing.
func instructions(options sandbox.Options) string {
	origin := "the image " + options.Image
	if options.From != "" {
		origin = "the snapshot " + options.From
	}
	text := "These tools share one Linux sandbox, made from " + origin + ". It has no root user and its system folders are read-only, " +
		"so apt does not work. The working folder, the home folder and /tmp usually take writes. "
	if len(options.Allow) > 0 {
		text += "The user has allowed these hosts: " + strings.Join(options.Allow, ", ") + ". Expect others to be blocked. "
	} else {
		text += "It has no network, except for any hosts that the user has allowed. "
	}
	switch {
	case options.Review:
		text += "The working folder shows the user's files. Your changes to it are kept aside until the user applies them. "
	case options.Workspace != "":
		text += "The working folder is the user's own, and changes to it are real. "
	}
	return text + "Only the user can change the image, the mounts, the hosts and the limits."
}

// A call is one use of a tool: the sandbox that it got, and its answer so far.
type call struct {
	*session
	box *box
	// seenRunning spares a call that fails the question whether the sandbox has ended.
	seenRunning bool
	answer
}

// add offers a tool, whose arguments' schema comes from their type.
func add[Arguments any](server *mcp.Server, s *session, tool *mcp.Tool, handle func(context.Context, *call, Arguments) error) {
	mcp.AddTool(server, tool, func(ctx context.Context, request *mcp.CallToolRequest, arguments Arguments) (*mcp.CallToolResult, any, error) {
		trace, traceID := traceOf(request.Params.Meta)
		ctx, cancel := context.WithCancel(sandbox.WithTrace(ctx, trace))
		defer cancel()
		defer context.AfterFunc(s.alive, cancel)()

		c := &call{session: s}
		var err error
		if c.box, err = s.current(ctx); err == nil {
			err = handle(ctx, c, arguments)
		}
		if err != nil {
			c.fail("%s", err)
		}
		if c.failed && !c.seenRunning && c.box != nil && ctx.Err() == nil {
			s.noticeEnd(ctx, c.box, &c.answer)
		}
		return c.result(traceID), nil, nil
	})
}

// traceOf takes the client's trace, or else makes one up.
func traceOf(meta mcp.Meta) (trace, id string) {
	trace, _ = meta["traceparent"].(string)
	if id, _ = spec.TraceID(trace); id != "" {
		return trace, id
	}
	var random [24]byte
	_, _ = rand.Read(random[:]) // it never fails
	return fmt.Sprintf("00-%x-%x-01", random[:16], random[16:]), fmt.Sprintf("%x", random[:16])
}
