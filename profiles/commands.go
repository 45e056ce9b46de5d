package profiles

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/tomltext"
)

// anyCommand is how a profile lifts an inherited list.
const anyCommand = "any"

// Commands limits the programs that a create or an exec may start.
type Commands struct {
	// Allow is nil for no limit, which differs from empty.
	Allow []Command
}

// Command is a program of the image that may be started.
type Command struct {
	// Path is absolute, or a name in one of the standard folders of programs.
	Path string
	// Args has a regular expression for each argument, which must match all of
	// it. It is nil where arguments are free.
	Args []string
	// Rest, if set, admits further arguments that each match it.
	Rest string
}

// Accepts reports whether the command may have these arguments.
func (c Command) Accepts(args []string) bool {
	if c.Args == nil {
		return true
	}
	if len(args) < len(c.Args) || len(args) > len(c.Args) && c.Rest == "" {
		return false
	}
	for i, pattern := range c.Args {
		if !matchAll(pattern, args[i:i+1]) {
			return false
		}
	}
	return matchAll(c.Rest, args[len(c.Args):])
}

func matchAll(pattern string, args []string) bool {
	whole, err := anchored(pattern)
	for _, arg := range args {
		if err != nil || !whole.MatchString(arg) {
			return false
		}
	}
	return true
}

func anchored(pattern string) (*regexp.Regexp, error) {
	// Alone first, or "a)|(b" would slip its anchors.
	if _, err := regexp.Compile(pattern); err != nil {
		return nil, err
	}
	return regexp.Compile(`\A(?:` + pattern + `)\z`)
}

func (c *Commands) read(v value) error {
	return keys{"allow": func(v value) error {
		if v.is(anyCommand) {
			c.Allow = nil
			return nil
		}
		return listOf(&c.Allow, command)(v)
	}}.table(v)
}

// command reads { path = "git", args = ["log"], rest = "-[0-9]" }, or "git".
func command(target *Command) reader {
	return func(v value) error {
		if _, isText := v.raw.(string); isText {
			return programPath(&target.Path)(v)
		}
		const hint = `write "git", or { path = "git", args = ["status|log"] }`
		if _, isTable := v.raw.(map[string]any); !isTable {
			return v.fail(hint, "expected a program, found %s", v.shown())
		}
		err := keys{"path": programPath(&target.Path), "args": listOf(&target.Args, pattern), "rest": pattern(&target.Rest)}.table(v)
		if _, hasRest := v.lookup("rest"); hasRest && target.Args == nil {
			target.Args = []string{}
		}
		if err == nil && target.Path == "" {
			return v.fail(hint, "the path is missing")
		}
		return err
	}
}

func programPath(target *string) reader {
	return func(v value) (err error) {
		if *target, err = v.filePath(); err != nil || strings.HasPrefix(*target, "/") {
			return err
		}
		if text, _ := v.text(); strings.ContainsAny(text, "/ ") {
			return v.fail(`write a bare name or a whole path; arguments go in { path = "git", args = ["status"] }`, "%s is not a program", v.shown())
		}
		return nil
	}
}

func pattern(target *string) reader {
	return func(v value) (err error) {
		if *target, err = v.text(); err != nil {
			return err
		}
		if len(*target) > maxPattern {
			return v.fail("split it over several entries", "a pattern has at most %d bytes", maxPattern)
		}
		if _, err := anchored(*target); err != nil {
			return v.fail(`write a regular expression, in 'single quotes'; ".*" is any argument`, "%s: %s", v.shown(), fault.Quote(err.Error()))
		}
		return nil
	}
}

func (c Commands) toml() string {
	if c.Allow == nil {
		return tomltext.Quote(anyCommand)
	}
	var entries []string
	for _, command := range c.Allow {
		entry := tomltext.Quote(command.Path)
		if command.Args != nil {
			var args []string
			for _, arg := range command.Args {
				args = append(args, tomltext.Quote(arg))
			}
			rest := ""
			if command.Rest != "" {
				rest = ", rest = " + tomltext.Quote(command.Rest)
			}
			entry = fmt.Sprintf("{ path = %s, args = [%s]%s }", entry, strings.Join(args, ", "), rest)
		}
		entries = append(entries, entry)
	}
	return tomlList(entries, 1)
}
