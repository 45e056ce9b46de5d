package mcp

import (
	"bufio"
	"fmt"
	"io"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

const (
	// maxRequest bounds a line of the client's, with its end.
	maxRequest = 16 << 20
	maxOutline = 4 << 10
)

// passRequests copies lines until from ends. It refuses one that is too long, without holding it.
func passRequests(to io.Writer, from io.Reader, refuse func(*jsonrpc.Response) error) error {
	reader := bufio.NewReaderSize(from, 64<<10)
	for {
		var line []byte
		var top outline
		size, ended := 0, bufio.ErrBufferFull
		for ended == bufio.ErrBufferFull {
			var piece []byte
			piece, ended = reader.ReadSlice('\n')
			if top.add(piece); size+len(piece) <= maxRequest {
				line = append(line, piece...)
			}
			size += len(piece)
		}
		var err error
		if size <= maxRequest {
			_, err = to.Write(line)
		} else if id := top.id(); id.IsValid() {
			err = refuse(&jsonrpc.Response{ID: id, Error: &jsonrpc.Error{
				Code: jsonrpc.CodeInvalidRequest, Message: fmt.Sprintf("the request is larger than %d MiB; send its content in parts", maxRequest>>20),
			}})
		}
		if err != nil {
			return err
		} else if ended != nil {
			return ended
		}
	}
}

// An outline is a JSON object with its objects and lists left empty. It is how we find
// a request's ID, which many clients put last: encoding/json would hold each string whole.
type outline struct {
	text                []byte
	depth               int
	inString, isEscaped bool
}

func (o *outline) add(piece []byte) {
	for _, b := range piece {
		before := o.depth
		switch {
		case o.isEscaped:
			o.isEscaped = false
		case b == '"':
			o.inString = !o.inString
		case o.inString:
			o.isEscaped = b == '\\'
		case b == '{' || b == '[':
			o.depth++
		case b == '}' || b == ']':
			o.depth--
		}
		if min(before, o.depth) <= 1 && len(o.text) < maxOutline {
			o.text = append(o.text, b)
		}
	}
}

// id is not valid unless the message awaits an answer.
func (o *outline) id() jsonrpc.ID {
	if message, err := jsonrpc.DecodeMessage(o.text); err == nil {
		if request, ok := message.(*jsonrpc.Request); ok {
			return request.ID
		}
	}
	return jsonrpc.ID{}
}
