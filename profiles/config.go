package profiles

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bellglass/bellglass/internal/daemon"
	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/units"
)

// Config is the administrator's config.toml.
type Config struct {
	// Path is the file that was read; empty for DefaultConfig.
	Path string
	// Choice applies outside pods, and where Namespaces does not say otherwise.
	Choice
	// Namespaces holds the choices of Kubernetes namespaces.
	Namespaces map[string]Choice
	// ProfileDir holds custom profiles as NAME.toml; empty means there are none.
	ProfileDir  string
	KubeletRoot string
	Runsc       struct{ Path, Platform string }
	// AllowedHooks lists the programs that a spec's hooks may run, as host root.
	AllowedHooks []string
	// AcceptUnenforcedLimits lets sandboxes start where no cgroup can limit
	// them, as under rootless containerd without cgroup v2 delegation.
	AcceptUnenforcedLimits bool
	Egress                 EgressConfig
	// Mounts.Allow is added to every profile.
	Mounts    Mounts
	Audit     AuditLog
	Validator Validator
}

// Choice says which profile applies, and which an annotation may pick instead.
type Choice struct {
	DefaultProfile  string   // empty when unset
	AllowedProfiles []string // nil when unset, which differs from empty
}

// DefaultConfig returns the config of a machine that has no config file.
func DefaultConfig() *Config {
	config := &Config{KubeletRoot: "/var/lib/kubelet", Audit: AuditLog{Required: true, MaxSize: 16 * units.MiB, MaxTotal: 512 * units.MiB}}
	config.Runsc.Platform = "systrap"
	return config
}

// ConfigFor loads the config that the shim of d will read for this program's sandboxes.
func ConfigFor(d *daemon.Daemon) (*Config, error) {
	own, err := daemon.OwnConfig()
	if err != nil {
		return nil, err
	}
	return findConfig(d, own)
}

// FindConfig loads the config of a shim, whose runtime options may name it.
func FindConfig(inOptions string, rootless bool) (*Config, error) {
	return findConfig(&daemon.Daemon{Rootless: rootless}, inOptions)
}

func findConfig(d *daemon.Daemon, inOptions string) (*Config, error) {
	path, err := d.ConfigPath(inOptions)
	switch {
	case err != nil:
		return nil, err
	case path == "":
		return DefaultConfig(), nil
	}
	return LoadConfig(path)
}

// Place is, for a hint, the file in which this shim's settings belong.
func (c *Config) Place(rootless bool) string {
	installed, _ := (&daemon.Daemon{Rootless: rootless}).InstalledConfig()
	return cmp.Or(c.Path, installed, "the config")
}

// AuditFolder is where the shim of d keeps its logs under this config.
func (c *Config) AuditFolder(d *daemon.Daemon) (string, error) {
	switch {
	case c.Audit.Off:
		return "", fault.Failf(`remove audit_dir = "none" from `+c.Path, "the audit log is off")
	case c.Audit.Dir != "":
		return c.Audit.Dir, nil
	}
	return d.LogDir()
}

// LoadConfig reads a config file. It fails if the file is missing or broken,
// if other users could change it, or if it names a profile that does not exist.
func LoadConfig(path string) (*Config, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	data, err := readTrusted(path)
	if err != nil {
		return nil, err
	}
	return parseConfig(path, data)
}

func parseConfig(path string, data []byte) (*Config, error) {
	file, err := parseDocument(path, data)
	if err != nil {
		return nil, err
	}
	c := DefaultConfig()
	c.Path = path
	// First, because the other keys name profiles that lie there.
	if err := c.readProfileDir(file); err != nil {
		return nil, err
	}
	err = keys{
		"version":                  alreadyRead,
		"profile_dir":              alreadyRead,
		"default_profile":          c.existingProfile(&c.DefaultProfile),
		"allowed_profiles":         listOf(&c.AllowedProfiles, c.existingProfile),
		"namespaces":               c.readNamespaces,
		"kubelet_root":             absolutePath(&c.KubeletRoot),
		"allowed_hooks":            listOf(&c.AllowedHooks, absolutePath),
		"accept_unenforced_limits": boolean(&c.AcceptUnenforcedLimits),
		"audit_dir":                c.Audit.readDir,
		"audit":                    c.Audit.read,
		"validator":                c.Validator.read,
		"egress":                   c.Egress.read,
		"runsc":                    keys{"path": absolutePath(&c.Runsc.Path), "platform": c.readPlatform}.table,
		"mounts":                   keys{"allow": allowedPaths(&c.Mounts)}.table,
	}.table(file)
	if err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Config) readProfileDir(file value) (err error) {
	dir := "profiles"
	if field, found := file.lookup("profile_dir"); found {
		if dir, err = field.filePath(); err != nil {
			return err
		}
	}
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(filepath.Dir(c.Path), dir)
	}
	c.ProfileDir = dir
	_, err = c.Names()
	return err
}

func (c *Config) readNamespaces(v value) error {
	c.Namespaces = map[string]Choice{}
	return v.eachField(fold, func(name string, field value) error {
		// A name that Kubernetes would refuse could never match.
		if !validName(name) || strings.Contains(name, "_") {
			return field.fail("use the namespace's exact name, of letters, digits and -; there are no patterns", "not a Kubernetes namespace")
		}
		if _, isTable := field.raw.(map[string]any); !isTable {
			return field.fail("write [namespaces.NAME], with default_profile or allowed_profiles below", "expected a table, found %s", field.shown())
		}
		var choice Choice
		err := keys{
			"default_profile":  c.existingProfile(&choice.DefaultProfile),
			"allowed_profiles": listOf(&choice.AllowedProfiles, c.existingProfile),
		}.table(field)
		c.Namespaces[name] = choice
		return err
	})
}

func (c *Config) readPlatform(v value) error {
	text, err := v.text()
	if err != nil {
		return err
	}
	c.Runsc.Platform = fold(text)
	if platforms := []string{"systrap", "kvm"}; !slices.Contains(platforms, c.Runsc.Platform) {
		return v.fail(fault.SuggestOneOf(c.Runsc.Platform, platforms), "unknown platform %s", v.shown())
	}
	return nil
}

// Check loads every profile in ProfileDir and returns all their faults. A
// create reads only the profile that it uses, so this finds them sooner.
func (c *Config) Check() error {
	names, err := c.Names()
	if err != nil {
		return err
	}
	var faults []error
	for _, name := range names {
		_, err := c.Profile(name)
		// A broken parent fails each of its children in the same words.
		if err != nil && !slices.ContainsFunc(faults, func(seen error) bool { return seen.Error() == err.Error() }) {
			faults = append(faults, err)
		}
	}
	return errors.Join(faults...)
}
