package e2b

import (
	"cmp"
	"crypto/tls"
	"maps"
	"net"
	"path/filepath"
	"time"

	"golang.org/x/time/rate"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/e2b/envd"
	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/sandbox"
)

// The defaults of a Config.
const (
	DefaultListen       = "127.0.0.1:9441"
	DefaultMaxSandboxes = 100
	DefaultRate         = 500
	DefaultLifetime     = 24 * time.Hour
)

// never stands in for the timeouts that count from a sandbox's boot. A deadline,
// which counts from its create, takes their place.
const never = 10 * 365 * 24 * time.Hour

// Config is all that the server's operator chooses.
type Config struct {
	Listen string
	// KeyFile is made if it does not exist.
	KeyFile string
	// TLSCert and TLSKey name files. Without them, Listen must be on loopback.
	TLSCert, TLSKey string
	StateDir        string
	// Options describe every sandbox. Their Image is behind the SDKs' default
	// templates, and Templates names more images.
	Options   sandbox.Options
	Templates map[string]string
	// Limits are those that result from Options and the profile.
	Limits Limits
	// Pool is how many sandboxes of each image wait, booted.
	Pool         int
	MaxSandboxes int
	// Rate is in requests each second.
	Rate int
	// TallyDir holds the counts of the machine's shims.
	TallyDir string
	// Ready is called once the server answers, and Log with what no caller is told.
	Ready func(url string)
	Log   func(line string)

	key key
}

// Limits are a sandbox's. Zero is none.
type Limits struct {
	Memory int64
	CPUs   float64
	// Lifetime counts from a create or a resume.
	Lifetime time.Duration
	// Total is the profile's timeout. It counts all the time that a sandbox has run since its boot.
	Total time.Duration
}

// end is when the sandbox's present run ends, given a timeout from now.
func (l Limits) end(r record, timeout time.Duration) time.Time {
	longest := min(l.Lifetime, cmp.Or(l.Total, never)-r.Spent)
	return time.Now().Add(min(timeout, longest-time.Since(r.Started)))
}

// complete checks the config, and fills in what follows from it.
func (c *Config) complete() (err error) {
	if err := c.checkMounts(); err != nil {
		return err
	}
	if c.key, err = readKey(c.KeyFile, c.Log); err != nil {
		return err
	}
	templates := map[string]string{"base": c.Options.Image, "code-interpreter-v1": c.Options.Image}
	maps.Copy(templates, c.Templates)
	c.Templates, c.Options = templates, envd.Options(c.Options)
	if c.Options.IdleTimeout = never; c.Limits.Lifetime > 0 {
		c.Options.Timeout = never
	}
	c.Limits.Lifetime = cmp.Or(c.Limits.Lifetime, c.Limits.Total, DefaultLifetime)
	c.MaxSandboxes, c.Rate = cmp.Or(c.MaxSandboxes, DefaultMaxSandboxes), cmp.Or(c.Rate, DefaultRate)
	return nil
}

// checkMounts keeps the server's secrets out of its sandboxes, and its profile,
// which the next server reads again, out of their reach.
func (c *Config) checkMounts() error {
	for _, mount := range append([]sandbox.Mount{{Source: c.Options.Workspace, Writable: true}}, c.Options.Mounts...) {
		if mount.Source == "" {
			continue
		}
		for _, private := range []string{c.KeyFile, c.TLSKey, c.StateDir} {
			if private != "" && holds(mount.Source, private) {
				return fault.Refusef("keep it outside the mounted folders", "every sandbox could read %s, since %s is mounted", private, mount.Source)
			}
		}
		// The folder counts too, since a link in it can be replaced.
		if file := c.Options.Profile; mount.Writable && profiles.IsFile(file) && (holds(mount.Source, file) || holds(mount.Source, filepath.Dir(file))) {
			return fault.Refusef("keep it outside the writable folders", "every sandbox could rewrite %s, since %s is mounted", file, mount.Source)
		}
	}
	return nil
}

func holds(folder, path string) bool {
	below, err := filepath.Rel(realPath(folder), realPath(path))
	return err == nil && filepath.IsLocal(below)
}

// realPath follows links as far as the path exists.
func realPath(path string) string {
	path, _ = filepath.Abs(path) // without a working folder, opening it fails too
	if resolved, err := filepath.EvalSymlinks(path); err == nil || path == filepath.Dir(path) {
		return resolved
	}
	return filepath.Join(realPath(filepath.Dir(path)), filepath.Base(path))
}

// listen also returns the TLS config, if there is one.
func (c *Config) listen() (net.Listener, *tls.Config, error) {
	address, err := net.ResolveTCPAddr("tcp", cmp.Or(c.Listen, DefaultListen))
	if err != nil {
		return nil, nil, fault.Refusef("write ADDR:PORT, such as "+DefaultListen, "cannot listen on %s: %w", fault.Quote(c.Listen), err)
	}
	var secure *tls.Config
	switch {
	case (c.TLSCert == "") != (c.TLSKey == ""):
		return nil, nil, fault.Refusef("give both", "--tls-cert and --tls-key need each other")
	case c.TLSCert != "":
		pair, err := tls.LoadX509KeyPair(c.TLSCert, c.TLSKey)
		if err != nil {
			return nil, nil, fault.Refusef("give a certificate and its key, in PEM", "cannot use %s and %s: %w", c.TLSCert, c.TLSKey, err)
		}
		secure = &tls.Config{Certificates: []tls.Certificate{pair}}
	case !address.IP.IsLoopback():
		return nil, nil, fault.Refusef("add --tls-cert and --tls-key, or listen on "+DefaultListen, "%s is not on loopback, where the key would travel in the clear", c.Listen)
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, nil, fault.Failf("choose another address with --listen", "%w", err)
	}
	return listener, secure, nil
}

func (c *Config) newLimiter() *rate.Limiter { return rate.NewLimiter(rate.Limit(c.Rate), 2*c.Rate) }
