package dockerd

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire"
)

const byteOrderMark = "\ufeff"

// Config is a daemon.json. An edit keeps the rest of its text as it is.
type Config struct {
	Default  string `json:"default-runtime"`
	Runtimes map[string]struct {
		Type string `json:"runtimeType"`
	} `json:"runtimes"`

	mark, text []byte
}

// ParseConfig reads what dockerd does: UTF-8 or UTF-16, and an empty file too.
func ParseConfig(file string, data []byte) (*Config, error) {
	c := &Config{}
	if bytes.HasPrefix(data, []byte(byteOrderMark)) {
		c.mark = []byte(byteOrderMark)
	}
	c.text, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), data) // neither decoder can fail
	if trimmed := bytes.TrimSpace(c.text); len(trimmed) == 0 || string(trimmed) == "null" {
		c.text = []byte("{}\n")
	}
	err := json.Unmarshal(c.text, c)
	if err == nil {
		return c, nil
	}
	flaw := &fault.Error{File: file, Cause: "Docker could not read it either: " + err.Error(), Hint: "correct it; 'dockerd --validate' checks it"}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		flaw.Line = 1 + bytes.Count(c.text[:max(syntax.Offset-1, 0)], []byte("\n"))
	}
	return nil, flaw
}

// Entry tells whether RuntimeName is registered, and whether that is bellglass.
func (c *Config) Entry() (found, ours bool) {
	runtime, found := c.Runtimes[RuntimeName]
	return found, runtime.Type == wire.Runtime || path.Base(runtime.Type) == wire.ShimProgram
}

// With returns the text with the shim registered. It must have no entry yet.
func (c *Config) With(shim string) []byte {
	quoted, _ := json.Marshal(shim) // a string cannot fail
	entry := fmt.Sprintf(`%q: {"runtimeType": %s}`, RuntimeName, quoted)
	top := c.objectAt(bytes.IndexByte(c.text, '{'))
	switch i := top.find("runtimes"); {
	case i < 0:
		return c.insert(top, `"runtimes": {`+entry+"}", "\n")
	case c.text[top.members[i].value] != '{': // null
		return c.splice(top.members[i].value, top.members[i].end, "{"+entry+"}")
	default:
		return c.insert(c.objectAt(top.members[i].value), entry, "")
	}
}

// Without returns the text without the entry.
func (c *Config) Without() []byte {
	top := c.objectAt(bytes.IndexByte(c.text, '{'))
	for _, m := range top.members {
		if m.key != "runtimes" || c.text[m.value] != '{' {
			continue
		}
		switch runtimes := c.objectAt(m.value); {
		case runtimes.find(RuntimeName) < 0:
		case len(runtimes.members) == 1:
			return c.splice(m.value, m.end, "{}")
		default:
			return c.cut(runtimes, runtimes.find(RuntimeName))
		}
	}
	return c.splice(0, 0, "")
}

// An object and its members are offsets in the text. inside follows its brace.
type object struct {
	inside  int
	members []member
}

type member struct {
	key        string
	value, end int
}

// objectAt needs no check of errors, since the text has been parsed.
func (c *Config) objectAt(brace int) object {
	o, decoder := object{inside: brace + 1}, json.NewDecoder(bytes.NewReader(c.text[brace:]))
	for _, _ = decoder.Token(); decoder.More(); {
		key, _ := decoder.Token()
		var value json.RawMessage
		_ = decoder.Decode(&value)
		end := brace + int(decoder.InputOffset())
		o.members = append(o.members, member{fmt.Sprint(key), end - len(value), end})
	}
	return o
}

// find takes the last of a key, as dockerd does.
func (o object) find(key string) int {
	for i, m := range slices.Backward(o.members) {
		if m.key == key {
			return i
		}
	}
	return -1
}

// insert adds a first member, indented like the one that was first. In an empty
// object it stands between two of lineEnd.
func (c *Config) insert(o object, text, lineEnd string) []byte {
	rest := c.text[o.inside:]
	space := string(rest[:len(rest)-len(bytes.TrimLeft(rest, " \t\r\n"))])
	switch {
	case len(o.members) > 0:
		return c.splice(o.inside, o.inside, space+text+",")
	case lineEnd == "":
		return c.splice(o.inside, o.inside, text)
	case bytes.Contains(c.text, []byte("\r\n")):
		lineEnd = "\r\n"
	}
	return c.splice(o.inside, o.inside+len(space), lineEnd+"  "+text+lineEnd)
}

// cut removes one of several members, with one comma.
func (c *Config) cut(o object, i int) []byte {
	end := o.members[i].end
	if i > 0 {
		return c.splice(o.members[i-1].end, end, "")
	}
	return c.splice(o.inside, end+bytes.IndexByte(c.text[end:], ',')+1, "")
}

func (c *Config) splice(from, to int, text string) []byte {
	return slices.Concat(c.mark, c.text[:from], []byte(text), c.text[to:])
}
