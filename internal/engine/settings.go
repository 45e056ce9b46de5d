package engine

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/profiles"
)

// maxProfileRead is above the size that package profiles accepts, so that it
// gets to word the refusal.
const maxProfileRead = 1 << 20

// Settings choose a profile and change it, for one sandbox. They travel as
// runtime options, which the shim trusts. A zero value changes nothing.
type Settings struct {
	// Profile is a name, or the path of a file.
	Profile string
	Timeout time.Duration
	Memory  int64
	CPUs    float64
	Mounts  []profiles.HostPath
	// Hosts add to egress.allow.
	Hosts []string
	// PrivateRanges add to egress.allow_private, in a profile that is given by name.
	PrivateRanges []string
	// Program is ours to run, even if the profile lists the programs that may start.
	Program Program
}

// table is a TOML table. Files pass through it whole, whatever keys they have.
type table = map[string]any

// Render writes the settings as a profile file. Denied syscalls are always
// recorded, since each result tells of them.
func (c *Client) Render(s Settings) ([]byte, error) {
	file, err := c.baseProfile(s.Profile)
	if err != nil {
		return nil, fault.Refuse(err)
	}
	if s.Timeout != 0 {
		section(file, "limits")["timeout"] = s.Timeout.String()
	}
	if s.Memory != 0 {
		section(file, "limits")["memory"] = s.Memory
		delete(section(file, "limits"), "default_memory")
	}
	if s.CPUs != 0 {
		section(file, "limits")["cpus"] = s.CPUs
	}
	for _, allowed := range s.Mounts {
		allow(section(file, "mounts"), table{"path": allowed.Path, "writable": allowed.Writable})
	}
	for _, host := range s.Hosts {
		allow(section(file, "egress"), host)
	}
	if s.PrivateRanges != nil {
		section(file, "egress")["allow_private"] = s.PrivateRanges
	}
	// What we cannot read, or find fault with, is for the shim to judge.
	profile, err := c.resolveTable(file)
	if err != nil || profile.Audit.Syscalls == profiles.RecordNone {
		section(file, "audit")["syscalls"] = profiles.RecordDenied
	}
	if err == nil && s.Program == Init {
		if err := checkInitCanRun(profile.Syscalls); err != nil {
			return nil, err
		}
	}
	if err == nil && s.Program != "" && profile.Commands.Allow != nil {
		// A list replaces the inherited one, so it has to be written out whole.
		profile.Commands.Allow = append(profile.Commands.Allow, profiles.Command{Path: s.Program.Inside()})
		var whole table
		if err := toml.Unmarshal(profile.TOML(), &whole); err != nil {
			return nil, err
		}
		file["commands"] = whole["commands"]
	}
	return toml.Marshal(file)
}

// Resolve returns the profile that the shim will make of rendered settings.
func (c *Client) Resolve(settings []byte) (*profiles.Profile, error) {
	config, err := c.Config()
	if err != nil {
		return nil, err
	}
	profile, err := config.Select(profiles.Selection{Settings: settings})
	if flaw, ok := errors.AsType[*fault.Error](err); ok && flaw.File == "runtime options" {
		return nil, fault.Refusef(flaw.Hint, "%s", strings.TrimPrefix(flaw.Cause, "extends: "))
	}
	return profile, err
}

func (c *Client) resolveTable(file table) (*profiles.Profile, error) {
	settings, err := toml.Marshal(file)
	if err != nil {
		return nil, err
	}
	return c.Resolve(settings)
}

func (c *Client) baseProfile(profile string) (table, error) {
	file := table{"version": profiles.FormatVersion}
	switch {
	case profile == "":
		return file, nil
	case !IsProfileFile(profile):
		file["extends"] = profile
		return file, nil
	}
	// Parsed here, so that an error names the file and its line.
	text, err := ReadProfile(profile)
	if err != nil {
		return nil, err
	}
	config, err := c.Config()
	if err != nil {
		return nil, err
	}
	parsed, err := config.ParseProfile(profile, text)
	if err != nil {
		return nil, err
	}
	return file, toml.Unmarshal(parsed.TOML(), &file)
}

// IsProfileFile tells a path from a profile's name, which has no dot or slash.
func IsProfileFile(profile string) bool { return strings.ContainsAny(profile, "./") }

// ReadProfile reads the text of a profile file.
func ReadProfile(path string) ([]byte, error) { return ReadProfileAs(path, path) }

// ReadProfileAs is ReadProfile for a file that errors call by another name.
func ReadProfileAs(path, shown string) (_ []byte, err error) {
	defer func() {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = fault.Failf("check the path and its permissions", "cannot read the profile %s: %w", shown, pathErr.Err)
		}
	}()
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, maxProfileRead))
}

func section(file table, name string) table {
	if _, found := file[name].(table); !found {
		file[name] = table{}
	}
	return file[name].(table)
}

func allow(section table, entry any) {
	entries, _ := section["allow"].([]any)
	section["allow"] = append(entries, entry)
}
