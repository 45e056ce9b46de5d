package profiles

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/bellglass/bellglass/internal/tomltext"
	"github.com/bellglass/bellglass/internal/units"
)

// TOML renders the profile as a file that needs no other: it sets every key,
// and extends only the built-in default, which has no list to add to. Read
// back, as a file or as Selection.Settings, it gives the same profile.
func (p *Profile) TOML() []byte {
	var out bytes.Buffer
	set := func(key, text string) { fmt.Fprintf(&out, "%s = %s\n", key, text) }
	section := func(name string) { fmt.Fprintf(&out, "\n[%s]\n", name) }

	set("version", strconv.Itoa(FormatVersion))
	set("extends", tomltext.Quote(Default))
	if p.Description != "" {
		set("description", tomltext.Quote(p.Description))
	}

	section("limits")
	set("memory", tomlSize(p.Limits.Memory, none))
	set("default_memory", tomlSize(p.Limits.DefaultMemory, none))
	set("processes", tomlNumber(p.Limits.Processes))
	set("default_processes", tomlNumber(p.Limits.DefaultProcesses))
	set("cpus", tomlNumber(p.Limits.CPUs))
	set("open_files", tomlNumber(p.Limits.OpenFiles))
	set("timeout", tomlDuration(p.Limits.Timeout))

	section("scratch")
	p.Scratch.render(set)

	section("syscalls")
	set("groups", tomlNames(p.Syscalls.Groups))
	set("allow", tomlNames(p.Syscalls.Allow))
	set("deny", tomlNames(p.Syscalls.Deny))

	section("mounts")
	set("allow", tomlPaths(p.Mounts.Allow))
	set("keep_tokens", strconv.FormatBool(p.Mounts.KeepTokens))
	if p.Mounts.WritableGit {
		set("writable_git", "true")
	}

	section("commands")
	set("allow", p.Commands.toml())

	section("audit")
	set("syscalls", tomltext.Quote(string(p.Audit.Syscalls)))
	out.WriteString(p.Ingress.toml())
	out.WriteString(p.Egress.toml())
	return out.Bytes()
}

func tomlSize(size units.Size, zeroWord string) string {
	if size == 0 {
		return tomltext.Quote(zeroWord)
	}
	return tomltext.Quote(size.String())
}

func tomlNumber[T int64 | float64](number T) string {
	if number == 0 {
		return tomltext.Quote(none)
	}
	return fmt.Sprint(number)
}

func tomlDuration(length time.Duration) string {
	if length == 0 {
		return tomltext.Quote(none)
	}
	return tomltext.Quote(units.FormatDuration(length))
}

func tomlPaths(paths []HostPath) string {
	items := make([]string, len(paths))
	for i, path := range paths {
		items[i] = fmt.Sprintf("{ path = %s, writable = %t }", tomltext.Quote(path.Path), path.Writable)
	}
	return tomlList(items, 1)
}

func tomlNames[T ~string](names []T) string {
	items := make([]string, len(names))
	for i, name := range names {
		items[i] = tomltext.Quote(string(name))
	}
	return tomlList(items, 6)
}

func tomlList(items []string, perLine int) string {
	if len(items) <= perLine {
		return "[" + strings.Join(items, ", ") + "]"
	}
	text := "[\n"
	for start := 0; start < len(items); start += perLine {
		text += "  " + strings.Join(items[start:min(start+perLine, len(items))], ", ") + ",\n"
	}
	return text + "]"
}
