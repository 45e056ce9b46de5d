package profiles

import (
	"bytes"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/textfile"
	"github.com/bellglass/bellglass/internal/units"
)

// What applies where a profile does not say.
const (
	DefaultMaxConnections = 256
	DefaultIdleTimeout    = 15 * time.Minute
)

const maxSecretSize = 16 * units.KiB

// Egress says what a sandbox may reach. With nothing in Allow it has no network.
type Egress struct {
	Allow []Destination
	// MayRequest is closed unless the annotation picks it.
	MayRequest []Destination
	// AllowPrivate lists the special addresses to which a name may resolve.
	AllowPrivate []netip.Prefix
	// Zero stands for the default.
	MaxConnections int64
	IdleTimeout    time.Duration
	// Hosts holds, by name, the hosts whose requests the gateway reads. An
	// entry holds on every port, and opens none.
	Hosts map[string]HostRules
}

// HostRules bound the HTTP requests to one host.
type HostRules struct {
	// Requests is nil where any method and path will do.
	Requests []RequestRule
	// MaxRequest caps a request's body. Zero: no cap.
	MaxRequest units.Size
	Secrets    []Secret
}

// Secret is a header that the gateway sets, to Prefix and the content of File.
type Secret struct {
	File, Header, Prefix string
	// Env names a variable that gets a placeholder inside, for programs that
	// will not start without a key. It may be empty.
	Env string
}

// EgressConfig is the config's part of egress: how this machine gets out.
type EgressConfig struct {
	// Groups are the lists that profiles and annotations name as "@group".
	Groups map[string][]Destination
	// Nameservers, if any, replace those of the host or the pod.
	Nameservers []netip.Addr
	// CAFile holds authorities to trust besides the system's.
	CAFile string
	Proxy  Proxy
}

// Proxy is an upstream HTTP proxy. Without a URL there is none.
type Proxy struct {
	URL string
	// CredentialsFile holds USER:PASSWORD.
	CredentialsFile string
	// Resolves hands the proxy names, whose addresses then go unchecked.
	Resolves bool
	// Bypass is dialled directly.
	Bypass []Destination
}

// Match returns the entry of Allow that opens a port of a host.
func (e *Egress) Match(host string, port uint16) (Destination, bool) {
	i := slices.IndexFunc(e.Allow, func(d Destination) bool { return d.Covers(Destination{host, port}) })
	if i < 0 {
		return Destination{}, false
	}
	return e.Allow[i], true
}

// Opens reports whether any port of a host is open.
func (e *Egress) Opens(host string) bool {
	return slices.ContainsFunc(e.Allow, func(d Destination) bool { return d.Covers(Destination{host, d.Port}) })
}

// Grant returns the egress of a task that asks for exactly these destinations,
// and those among them that neither Allow nor MayRequest covers.
func (e Egress) Grant(asked []Destination) (granted Egress, beyond []Destination) {
	offered := slices.Concat(e.Allow, e.MayRequest)
	e.Allow, e.MayRequest = nil, nil
	for _, want := range asked {
		if slices.ContainsFunc(offered, func(d Destination) bool { return d.Covers(want) }) {
			e.Allow = union(e.Allow, want)
		} else {
			beyond = union(beyond, want)
		}
	}
	hosts := e.Hosts
	e.Hosts = map[string]HostRules{}
	for name, rules := range hosts {
		if e.Opens(name) {
			e.Hosts[name] = rules
		}
	}
	return e, beyond
}

func union[T comparable](list []T, more ...T) []T {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

func (e *Egress) secretFiles() (files []string) {
	for _, rules := range e.Hosts {
		for _, secret := range rules.Secrets {
			files = append(files, secret.File)
		}
	}
	return files
}

// SecretFiles lists the secrets of a profile, of every installed profile that
// loads, and of the proxy.
func (c *Config) SecretFiles(p *Profile) []string {
	files := append(p.Egress.secretFiles(), c.Egress.Proxy.CredentialsFile)
	names, _ := c.Names() // Check reports what does not load
	for _, name := range slices.DeleteFunc(names, isBuiltin) {
		if other, err := c.Profile(name); err == nil {
			files = append(files, other.Egress.secretFiles()...)
		}
	}
	slices.Sort(files)
	return slices.DeleteFunc(slices.Compact(files), func(file string) bool { return file == "" })
}

// ReadSecret reads a one-line file that other users can neither read nor write.
// No error shows any of its content.
func ReadSecret(path string) (string, error) {
	data, err := readTrusted(path)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o004 != 0 {
		return "", &fault.Error{File: path, Cause: "every user can read this secret", Hint: "run chmod o-r " + path}
	}
	secret := string(bytes.TrimSpace(textfile.Normalize(data)))
	if secret == "" || units.Size(len(secret)) > maxSecretSize || !httpguts.ValidHeaderFieldValue(secret) || strings.Contains(secret, "\t") {
		return "", &fault.Error{
			File: path, Cause: fmt.Sprintf("a secret is one line of at most %s, and not empty", maxSecretSize),
			Hint: "put the value alone in the file",
		}
	}
	return secret, nil
}

// ReadAuthorities reads CAFile. Without one it returns nothing.
func (c *EgressConfig) ReadAuthorities() ([]byte, error) {
	if c.CAFile == "" {
		return nil, nil
	}
	data, err := readTrusted(c.CAFile)
	if err == nil && units.Size(len(data)) > maxFileSize {
		err = tooLarge(c.CAFile)
	}
	if data = textfile.Normalize(data); err == nil && !bytes.Contains(data, []byte("-----BEGIN CERTIFICATE-----")) {
		err = &fault.Error{File: c.CAFile, Cause: "no certificate found", Hint: "save it in PEM form"}
	}
	return data, err
}
