package profiles

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"net/textproto"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"unicode"

	"golang.org/x/net/http/httpguts"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/textfile"
	"github.com/bellglass/bellglass/internal/units"
)

const maxSecretSize = 16 * units.KiB

// Secret is a header that the gateway sets, to Prefix and the content of File.
type Secret struct {
	File, Header, Prefix string
	// Env names a variable that gets a placeholder inside, for programs that
	// will not start without a key. It may be empty.
	Env string
	// Owner, if not zero, is the user whose file it must be.
	Owner int64
}

// HostSecret is a secret and the host that gets it.
type HostSecret struct {
	Host string
	Secret
}

// framingHeaders belong to the connection, and would not carry a secret to the host.
var framingHeaders = []string{
	"Connection", "Content-Length", "Host", "Keep-Alive", "Proxy-Connection", "Te", "Trailer", "Transfer-Encoding", "Upgrade",
}

const secretHint = `write { file = "/etc/bellglass/secrets/key", header = "Authorization", prefix = "Bearer ", env = "API_KEY" }`

func secret(target *Secret) reader {
	return func(v value) error { return target.read(v, keys{}) }
}

func hostSecret(target *HostSecret) reader {
	return func(v value) error {
		var text string
		err := target.read(v, keys{"host": asIs(&text)})
		var ok bool
		if target.Host, ok = typedHost(strings.TrimSpace(text)); err == nil && !ok {
			return v.fail(`add host = "api.example.com", with no port and no *`, "the secret does not name one host")
		}
		return err
	}
}

func asIs(target *string) reader {
	return parsed(func(text string) (string, error) { return text, nil })(target)
}

func (s *Secret) read(v value, known keys) error {
	if _, isTable := v.raw.(map[string]any); !isTable {
		return v.fail(secretHint, "expected a table that names the secret's file") // not shown: it may be the secret
	}
	known["file"], known["header"], known["prefix"], known["env"] = absolutePath(&s.File), asIs(&s.Header), asIs(&s.Prefix), asIs(&s.Env)
	known["owner"] = count(&s.Owner, 1, math.MaxUint32, "")
	if err := known.table(v); err != nil {
		return err
	}
	s.Header, s.Env = textproto.CanonicalMIMEHeaderKey(strings.TrimSpace(s.Header)), strings.TrimSpace(s.Env)
	if s.File == "" || s.Header == "" {
		return v.fail(secretHint, "a secret needs a file and a header")
	}
	if err := s.Check(); err != nil {
		return v.fail(fault.Of(err).Hint, "%s", fault.Of(err).Cause)
	}
	return nil
}

// Check judges the header, the prefix and the variable.
func (s Secret) Check() error {
	switch {
	case !httpguts.ValidHeaderFieldName(s.Header):
		// Not shown: it may have the secret after a colon.
		return fault.Refusef("give its name alone, such as X-Api-Key", "the secret's header is not a header's name")
	case slices.Contains(framingHeaders, textproto.CanonicalMIMEHeaderKey(s.Header)):
		return fault.Refusef("name one such as Authorization or X-Api-Key", "%s is not a header that can hold a secret", fault.Quote(s.Header))
	case strings.ContainsFunc(s.Prefix, unicode.IsControl):
		return fault.Refusef("remove it", "the prefix has a control code")
	case strings.Trim(strings.ToLower(s.Env), "abcdefghijklmnopqrstuvwxyz0123456789_") != "" || !isASCII(s.Env):
		return fault.Refusef("use letters, digits and _", "env is not a variable's name")
	}
	return nil
}

// addSecrets keeps a host's table, but for an earlier secret in the same header.
func (e *Egress) addSecrets(added []HostSecret) {
	for _, s := range added {
		if e.Hosts == nil {
			e.Hosts = map[string]HostRules{}
		}
		rules := e.Hosts[s.Host]
		rules.Secrets = append(slices.DeleteFunc(slices.Clone(rules.Secrets), func(old Secret) bool { return old.Header == s.Header }), s.Secret)
		e.Hosts[s.Host] = rules
	}
}

func (e *Egress) secretFiles() (files []string) {
	for _, rules := range e.Hosts {
		for _, secret := range rules.Secrets {
			files = append(files, secret.File)
		}
	}
	return files
}

// SecretFiles lists the secrets of a profile, of every installed profile, and of the proxy.
func (c *Config) SecretFiles(p *Profile) []string {
	files := append(p.Egress.secretFiles(), c.Egress.Proxy.CredentialsFile)
	if c.ProfileDir != "" {
		entries, _ := os.ReadDir(c.ProfileDir) // Check reports what cannot be read
		for _, entry := range entries {
			if name, isProfile := strings.CutSuffix(entry.Name(), profileSuffix); isProfile {
				files = append(files, c.secretFilesOf(name)...)
			}
		}
	}
	slices.Sort(files)
	return slices.DeleteFunc(slices.Compact(files), func(file string) bool { return file == "" })
}

// secretFilesOf searches the text of a profile that does not load: a slip in an
// edit must not lay its secrets open.
func (c *Config) secretFilesOf(name string) (files []string) {
	if profile, err := c.Profile(name); err == nil && name == fold(name) && !isBuiltin(name) {
		return profile.Egress.secretFiles()
	}
	text, _ := readRegular(c.pathOf(name), 0, func(os.FileInfo) error { return nil })
	for _, match := range regexp.MustCompile(`(?i)\bfile["']?\s*=\s*["']*(/[^"'\n]*)`).FindAllSubmatch(textfile.Normalize(text), -1) {
		files = append(files, string(match[1]))
	}
	return files
}

// readRegular reads a regular file that passes a check, and never waits on a FIFO.
func readRegular(path string, flags int, check func(os.FileInfo) error) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|flags, 0)
	if err != nil {
		return nil, unreadable(path, err)
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, unreadable(path, err)
	case !info.Mode().IsRegular():
		return nil, &fault.Error{File: path, Cause: "not a regular file", Hint: "save the value in a file, and name that"}
	}
	if err := check(info); err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(file, int64(maxFileSize)))
}

// Read reads a one-line file that other users can neither read nor write. No
// error shows any of its content.
func (s Secret) Read() (string, error) {
	path := s.File
	flags := syscall.O_NOFOLLOW
	if s.Owner == 0 {
		flags = 0
	}
	data, err := readRegular(path, flags, func(info os.FileInfo) error {
		switch stat, _ := info.Sys().(*syscall.Stat_t); {
		case info.Mode().Perm()&0o004 != 0:
			return &fault.Error{File: path, Cause: "every user can read this secret", Hint: "run chmod 600 " + path}
		case s.Owner == 0:
			_, err := readTrusted(path)
			return err
		case int64(stat.Uid) != s.Owner || info.Mode().Perm()&0o022 != 0:
			return &fault.Error{File: path, Cause: fmt.Sprintf("this secret is not uid %d's alone", s.Owner), Hint: "check its owner, and run chmod 600 " + path}
		}
		return nil
	})
	if err != nil {
		return "", err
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
