package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"strings"
	"testing"
)

const released = `package p
type Reason string
const Timeout Reason = "timeout"
var Err error
type Options struct { Image string; hidden int }
type Sink interface { Put(Reason) }
func (o Options) Check() error
func Run(o Options, args ...string) (Reason, error)
`

func promisesOf(t *testing.T, source string) []string {
	t.Helper()
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "p.go", source, 0)
	if err != nil {
		t.Fatal(err)
	}
	pkg, err := (&types.Config{IgnoreFuncBodies: true}).Check("example.com/p", files, []*ast.File{file}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return promises(pkg)
}

func TestOnlyBreaksAreReported(t *testing.T) {
	for name, change := range map[string]struct{ old, new, lost string }{
		"a new field":           {"Image string", "Image string; Ports []int", ""},
		"a hidden field goes":   {"; hidden int", "", ""},
		"a renamed parameter":   {"args ...", "words ...", ""},
		"a field's type":        {"Image string", "Image []byte", "type Options field Image string"},
		"a constant's value":    {`"timeout"`, `"late"`, `const Timeout Reason = "timeout"`},
		"a variable goes":       {"var Err", "var err", "var Err error"},
		"a parameter's type":    {"...string", "[]string", "func Run(Options, ...string) (Reason, error)"},
		"a pointer receiver":    {"(o Options) Check", "(o *Options) Check", "method (Options) Check() error"},
		"an interface's growth": {"Put(Reason)", "Put(Reason); Close()", "type Sink interface{Put(Reason)}"},
	} {
		changed := strings.Replace(released, change.old, change.new, 1)
		if changed == released {
			t.Fatalf("%s changes nothing", name)
		}
		if lost := strings.Join(broken(promisesOf(t, released), promisesOf(t, changed)), "\n"); lost != change.lost {
			t.Errorf("%s: lost %q, want %q", name, lost, change.lost)
		}
	}
}
