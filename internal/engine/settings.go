package engine

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"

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
}

// table is a TOML table. Files pass through it whole, whatever keys they have.
type table = map[string]any

// Render writes the settings as a profile file.
func (c *Client) Render(s Settings) ([]byte, error) {
	file, err := c.baseProfile(s.Profile)
	if err != nil {
		return nil, Refused(err)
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
	return toml.Marshal(file)
}

func (c *Client) baseProfile(profile string) (table, error) {
	file := table{"version": profiles.FormatVersion}
	switch {
	case profile == "":
		return file, nil
	case !strings.ContainsAny(profile, "./"): // as no name does
		file["extends"] = profile
		return file, nil
	}
	// Parsed here, so that an error names the file and its line.
	text, err := readProfile(profile)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, Failf("check the path and its permissions", "cannot read the profile %s: %w", profile, pathErr.Err)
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

func readProfile(path string) ([]byte, error) {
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
