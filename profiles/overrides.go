package profiles

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/tomltext"
	"github.com/bellglass/bellglass/internal/units"
)

// Overrides change a profile for one sandbox. A client sends them as
// Selection.Settings, which the shim trusts. A zero field changes nothing.
type Overrides struct {
	Timeout time.Duration
	Memory  units.Size
	CPUs    float64
	Record  Recording
	// Disk and Tmpfs are those of Scratch.
	Disk, Tmpfs units.Size
	// Writable, Mounts and Hosts add to the profile's lists, and Commands replaces its own.
	Writable []string
	Mounts   []HostPath
	Hosts    []string
	Commands Commands
	Egress   EgressOverrides
	Ports    []Port
	Review   Review

	WritableGit bool
}

// Extend renders the overrides for the shim to lay over the named profile, or
// else over the config's choice. The client need not be able to read either.
func (o Overrides) Extend(name string) []byte {
	text := fmt.Appendf(nil, "version = %d\n%s", FormatVersion, tomlPorts(o.Ports)+o.Review.toml())
	set := func(isSet bool, key, value string) {
		if isSet {
			text = fmt.Appendf(text, "%s = %s\n", key, value)
		}
	}
	set(name != "", "extends", tomltext.Quote(name))
	set(o.Timeout != 0, "limits.timeout", tomlDuration(o.Timeout))
	set(o.Memory != 0, "limits.memory", tomlSize(o.Memory, none))
	set(o.CPUs != 0, "limits.cpus", tomlNumber(o.CPUs))
	set(o.Disk != 0, "scratch.disk", tomlSize(o.Disk, none))
	set(o.Tmpfs != 0, "scratch.tmpfs", tomlSize(o.Tmpfs, none))
	set(o.Writable != nil, "scratch.writable", tomlNames(o.Writable))
	set(o.Record != "", "audit.syscalls", tomltext.Quote(string(o.Record)))
	set(o.Mounts != nil, "mounts.allow", tomlPaths(o.Mounts))
	set(o.WritableGit, "mounts.writable_git", "true")
	set(o.Hosts != nil, "egress.allow", tomlNames(o.Hosts))
	set(o.Commands.Allow != nil, "commands.allow", o.Commands.toml())
	return append(text, o.Egress.toml()...)
}

// Amend lays overrides over the profile of a file that the shim cannot read,
// and renders all of it, under that file's path.
func (c *Config) Amend(p *Profile, path string, o Overrides) ([]byte, error) {
	callers := tomlPorts(o.Ports) + o.Review.toml()
	o.Ports, o.Review = nil, Review{} // no profile has them
	file, err := parseDocument(path, o.Extend(""))
	if err == nil {
		description := p.Description
		err = p.apply(file, c)
		p.Description = description
	}
	if flaw, ok := errors.AsType[*fault.Error](err); ok {
		flaw.File, flaw.Line = "", 0 // the file is not at fault
	}
	return fmt.Appendf(nil, "%s = %s\n%s%s", fileKey, tomltext.Quote(path), callers, p.TOML()), err
}

// fileKey, in Selection.Settings alone, says which file they came from.
const fileKey = "file"

// takeFile removes fileKey. Since its value is never a profile's name, the log
// cannot pass a file off as an installed profile.
func takeFile(settings value) string {
	table, _ := settings.raw.(map[string]any)
	if path, _ := table[fileKey].(string); IsFile(path) {
		delete(table, fileKey)
		return path
	}
	return ""
}

// IsFile tells a path from a profile's name, which has no dot or slash.
func IsFile(profile string) bool { return strings.ContainsAny(profile, "./") }

// Load returns the profile that a user has given by name or by file. An empty
// one is the config's choice.
func (c *Config) Load(profile string) (*Profile, error) {
	if !IsFile(profile) {
		byDefault, _ := c.Choices("")
		return c.Profile(cmp.Or(profile, byDefault))
	}
	text, err := ReadFile(profile, profile)
	if err != nil {
		return nil, err
	}
	return c.ParseProfile(profile, text)
}

// ReadFile reads as much of a user's file as ParseProfile needs. Errors call it shown.
func ReadFile(path, shown string) (text []byte, err error) {
	file, err := os.Open(path)
	if err == nil {
		defer func() { _ = file.Close() }()
		text, err = io.ReadAll(io.LimitReader(file, int64(maxFileSize)+1))
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = fault.Failf("check the path and its permissions", "cannot read the profile %s: %w", shown, pathErr.Err)
	}
	return text, err
}
