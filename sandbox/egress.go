package sandbox

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/hostpath"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
)

// Secret is a key that the gateway adds to the HTTPS requests for one host. Only
// its file's path is passed on: the key is never inside the sandbox, in
// containerd's records or in the audit log.
type Secret struct {
	// Host is "host" or "host:port", and is allowed by being named here. The
	// profile's request rules for it stay in force.
	Host string
	// File holds the key on one line, and must be closed to other users.
	File string
	// Header is set to Prefix and the key. If both are empty, they are
	// "Authorization" and "Bearer ".
	Header, Prefix string
	// Env, if not empty, names a variable that holds a placeholder inside, for
	// programs that will not start without a key.
	Env string
}

func addSecrets(changes *profiles.Overrides, secrets []Secret) error {
	for _, s := range secrets {
		to, err := profiles.ParseDestination(s.Host)
		switch {
		case err != nil: // not quoted, nor is the file: either may be the key, put in the wrong place
			return fault.Refusef("name one such as api.example.com", "a secret's host is not a host's name")
		case strings.HasPrefix(to.Host, "*") || to.Port == 80:
			return fault.Refusef("name one host, and a port that takes TLS", "%s cannot be given a secret", to)
		}
		secret, err := s.checked()
		if err != nil {
			return fault.Refuse(err)
		}
		if slices.ContainsFunc(changes.Egress.Secrets, func(old profiles.HostSecret) bool {
			return old.Host == to.Host && strings.EqualFold(old.Header, secret.Header)
		}) {
			return fault.Refusef("give each a header of its own", "%s has two secrets for %s", to.Host, secret.Header)
		}
		changes.Hosts = append(slices.Clip(changes.Hosts), to.String())
		changes.Egress.Secrets = append(changes.Egress.Secrets, profiles.HostSecret{Host: to.Host, Secret: secret})
	}
	return nil
}

// checked reads the file as the shim will, so that no fault in it reaches the log.
func (s Secret) checked() (secret profiles.Secret, err error) {
	secret = profiles.Secret{Header: s.Header, Prefix: s.Prefix, Env: s.Env}
	if s.Header == "" {
		secret.Header, secret.Prefix = "Authorization", cmp.Or(s.Prefix, "Bearer ")
	}
	if err := secret.Check(); err != nil {
		return secret, err
	}
	if _, err := os.Lstat(s.File); err != nil && !errors.Is(err, fs.ErrPermission) {
		return secret, fault.Refusef("save the key in a file with mode 600, and give that file's path", "the file of the secret for %s does not exist", s.Host)
	}
	if secret.File, err = hostpath.Resolve(s.File); err != nil {
		return secret, err
	}
	info, err := os.Stat(secret.File)
	if err != nil {
		return secret, err
	}
	// Under sudo, it is the user's own.
	if owner := info.Sys().(*syscall.Stat_t).Uid; int(owner) != os.Geteuid() {
		secret.Owner = int64(owner)
	}
	_, err = secret.Read()
	return secret, err
}

// Hosts is what a running sandbox may reach. As JSON it is what
// 'bellglass allow --json' prints.
type Hosts struct {
	// Allow lists "host", "host:port" and "*.domain"; the port is 443 unless given.
	Allow []string `json:"allow"`
	// Outage, if not empty, says why none of them can be reached just now.
	Outage string `json:"outage,omitempty"`
}

// HostsChange is a change to a running sandbox's hosts, written as in
// [Options.Allow]. It is as trusted as the Options: never let a model choose it.
type HostsChange struct {
	// RemoveAll and Remove apply before Add. To remove a host without naming a
	// port closes all of its ports.
	RemoveAll bool
	Remove    []string
	Add       []string
}

// Hosts returns the hosts that a running sandbox may reach.
func (c *Client) Hosts(ctx context.Context, id string) (Hosts, error) {
	return c.ChangeHosts(ctx, id, HostsChange{})
}

// ChangeHosts makes all of a change or none, and returns the hosts that result.
// By then every connection to a closed host has been reset.
//
// Hosts can be added only to a sandbox that was started with at least one.
func (c *Client) ChangeHosts(ctx context.Context, id string, change HostsChange) (Hosts, error) {
	unlock, err := c.tasks.LockHosts(ctx, id)
	if err != nil {
		return Hosts{}, err
	}
	defer unlock()
	return c.changeHosts(ctx, id, change)
}

func (c *Client) changeHosts(ctx context.Context, id string, change HostsChange) (Hosts, error) {
	box, err := c.tasks.Load(ctx, id)
	if err != nil {
		return Hosts{}, err
	}
	answer, err := box.ChangeHosts(ctx, wire.HostsChange{RemoveAll: change.RemoveAll, Remove: change.Remove, Add: change.Add})
	if err != nil {
		return Hosts{}, err
	}
	return Hosts{Allow: append([]string{}, answer.Allow...), Outage: answer.Outage}, nil
}

// CarryHosts calls replace, which is to remove a sandbox and start another of its
// name, and leaves open in that one what the last [Client.ChangeHosts] had. If the
// first is gone already, that is not known, and all are closed. After an error, the
// caller must remove any sandbox that replace has started.
func (c *Client) CarryHosts(ctx context.Context, id string, replace func() error) (known bool, err error) {
	unlock, err := c.tasks.LockHosts(ctx, id)
	if err != nil {
		return false, err
	}
	defer unlock()
	var last *wire.Hosts
	box, unknown := c.tasks.Load(ctx, id)
	if unknown == nil {
		last, unknown = box.ChangedHosts(ctx)
	}
	if unknown != nil {
		last = &wire.Hosts{}
	}
	if err = replace(); err == nil && last != nil {
		_, err = c.changeHosts(ctx, id, HostsChange{RemoveAll: true, Add: last.Allow})
	}
	return unknown == nil, err
}
