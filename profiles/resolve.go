package profiles

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bellglass/bellglass/internal/fault"
)

const profileSuffix = ".toml"

// Profile returns a built-in profile or one from ProfileDir, with the config's
// own mounts added. It is for names from the administrator; an annotation's
// choice goes through Select.
func (c *Config) Profile(name string) (*Profile, error) {
	profile, err := c.resolve(fold(name), nil)
	return c.withMounts(profile), err
}

// ParseProfile resolves the text of a profile file that need not be installed.
// The file's path serves for messages and for the profile's name.
func (c *Config) ParseProfile(path string, data []byte) (*Profile, error) {
	file, err := parseDocument(path, data)
	if err != nil {
		return nil, err
	}
	name := strings.TrimSuffix(filepath.Base(path), profileSuffix)
	profile, err := c.resolveFile(file, Default, []string{path})
	if err != nil {
		return nil, err
	}
	profile.Name = name
	return c.withMounts(profile), nil
}

// Names lists the built-in profiles, then the files in ProfileDir, unread.
func (c *Config) Names() ([]string, error) {
	names := BuiltinNames()
	if c.ProfileDir == "" {
		return names, nil
	}
	entries, err := os.ReadDir(c.ProfileDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, unreadable(c.ProfileDir, err)
	}
	for _, entry := range entries {
		name, isProfile := strings.CutSuffix(entry.Name(), profileSuffix)
		if !isProfile || strings.HasPrefix(name, ".") {
			continue
		}
		// Ignoring the file would leave its author believing that it applies.
		if isBuiltin(fold(name)) {
			return nil, &fault.Error{
				File:  filepath.Join(c.ProfileDir, entry.Name()),
				Cause: "a file cannot replace the built-in profile " + fault.Quote(fold(name)),
				Hint:  fmt.Sprintf("rename it, give it extends = %q, and name it in default_profile", fold(name)),
			}
		}
		names = append(names, name)
	}
	return names, nil
}

// resolve loads a profile and what it extends. chain holds the profiles that
// are waiting for this one.
func (c *Config) resolve(name string, chain []string) (*Profile, error) {
	file, err := c.open(name)
	if err != nil {
		return nil, err
	}
	profile := &Profile{}
	if name == Default {
		err = profile.apply(file, c)
	} else {
		profile, err = c.resolveFile(file, Default, append(chain, name))
	}
	if err != nil {
		return nil, err
	}
	profile.Name = name
	return profile, nil
}

// resolveFile applies a file to the profile that it extends, or else to parent.
func (c *Config) resolveFile(file value, parent string, chain []string) (*Profile, error) {
	if extends, found := file.lookup("extends"); found {
		if err := c.existingProfile(&parent)(extends); err != nil {
			return nil, err
		}
		if slices.Contains(chain, parent) {
			return nil, extends.fail("make one of them extend a built-in profile", "cycle: %s -> %s", strings.Join(chain, " -> "), parent)
		}
		if len(chain) >= maxExtendsDepth && !isBuiltin(parent) {
			return nil, extends.fail("merge some of them", "more than %d files extend one another: %s", maxExtendsDepth, strings.Join(chain, " -> "))
		}
	}
	profile, err := c.resolve(parent, chain)
	if err != nil {
		return nil, err
	}
	if err := profile.apply(file, c); err != nil {
		return nil, err
	}
	return profile, nil
}

func (c *Config) open(name string) (value, error) {
	if isBuiltin(name) {
		data, err := builtinFiles.ReadFile("builtin/" + name + profileSuffix)
		if err != nil {
			return value{}, err
		}
		return parseDocument("built-in "+name+profileSuffix, data)
	}
	if flaw := c.checkExists(name); flaw != nil {
		return value{}, flaw
	}
	path := c.pathOf(name)
	data, err := readTrusted(path)
	if err != nil {
		return value{}, err
	}
	return parseDocument(path, data)
}

func (c *Config) pathOf(name string) string { return filepath.Join(c.ProfileDir, name+profileSuffix) }

// checkExists is the only way from a name to a path, so no name leaves ProfileDir.
func (c *Config) checkExists(name string) *fault.Error {
	if isBuiltin(name) {
		return nil
	}
	if !validName(name) {
		rule := fmt.Sprintf("a name has 1 to %d of a-z, 0-9, - and _, and no folder or %s", maxNameLength, profileSuffix)
		return &fault.Error{Cause: fault.Quote(name) + " is not a profile's name", Hint: fault.Suggest(name, BuiltinNames(), rule)}
	}
	fallback := "custom profiles need a config file; the built-ins are " + strings.Join(BuiltinNames(), ", ")
	if c.ProfileDir != "" {
		if _, err := os.Lstat(c.pathOf(name)); !errors.Is(err, fs.ErrNotExist) {
			return nil // reading it reports any other fault
		}
		fallback = "create " + c.pathOf(name) + ", or use one of " + strings.Join(BuiltinNames(), ", ")
	}
	names, _ := c.Names() // only for the suggestion
	hint := fault.Suggest(name, names, fallback)
	if i := slices.IndexFunc(names, func(other string) bool { return fold(other) == name }); i >= 0 {
		hint = fmt.Sprintf("rename %s in lower case", c.pathOf(names[i]))
	}
	return &fault.Error{Cause: "unknown profile " + fault.Quote(name), Hint: hint}
}

func (c *Config) existingProfile(target *string) reader {
	return func(v value) error {
		text, err := v.text()
		if err != nil {
			return err
		}
		*target = fold(text)
		if flaw := c.checkExists(*target); flaw != nil {
			return v.fail(flaw.Hint, "%s", flaw.Cause)
		}
		return nil
	}
}

func validName(name string) bool {
	return name != "" && len(name) <= maxNameLength && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_") == ""
}

// withMounts adds the config's paths. They only ever add access.
func (c *Config) withMounts(profile *Profile) *Profile {
	if profile == nil {
		return nil
	}
	for _, path := range c.Mounts.Allow {
		if path.Writable || profile.Mounts.index(path.Path) < 0 {
			profile.Mounts.allow(path)
		}
	}
	return profile
}
