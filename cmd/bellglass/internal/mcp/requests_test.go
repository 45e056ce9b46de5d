package mcp

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/bellglass/bellglass/test/assert"
)

func TestOnlyALongRequestIsRefused(t *testing.T) {
	long := `"jsonrpc":"2.0","method":"m","params":{"id":1,"text":["\"}]\\","` + strings.Repeat("x", maxRequest) + `"]}`
	fitting := strings.Repeat("y", maxRequest-1) + "\n"
	var passed strings.Builder
	var refused []string
	err := passRequests(&passed, strings.NewReader("{"+long+`,"id":7}`+"\n"+fitting+"{"+long+"}\n"+`{"id":"a",`+long+"}\r\nlast"), func(r *jsonrpc.Response) error {
		refused = append(refused, fmt.Sprint(r.ID.Raw()))
		return nil
	})
	assert.Equal(t, "the end", err, io.EOF)
	assert.Equal(t, "the refused IDs", strings.Join(refused, " "), "7 a")
	assert.Equal(t, "whether the rest was passed on", passed.String() == fitting+"last", true)
}
