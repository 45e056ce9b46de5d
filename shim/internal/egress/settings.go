package egress

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bellglass/bellglass/internal/userns"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/shim/internal/gateway"
)

const nobody = 65534

// settings reads all that the gateway will be unable to.
func (o Options) settings() (s gateway.Settings, authority []byte, err error) {
	s = gateway.Settings{Policy: o.Egress.Policy, Proxy: o.Config.Proxy, Listeners: len(o.ports()), ID: nobody, Secrets: map[string]string{}}
	if userns.Inside() {
		uids, gids := userns.MappedIDs()
		s.ID = int(min(nobody, uids-1, gids-1))
		s.HostAddresses = addressesOf("/proc/1/net")
	}
	if o.Egress.PodNetwork != "" {
		node, err := gateway.OwnAddresses()
		if err != nil {
			return s, nil, fmt.Errorf("list the node's addresses: %w", err)
		}
		s.HostAddresses = append(s.HostAddresses, node...)
	}
	files := []string{s.Proxy.CredentialsFile}
	for _, rules := range s.Policy.Hosts {
		for _, secret := range rules.Secrets {
			files = append(files, secret.File)
		}
	}
	for _, file := range files {
		if file == "" {
			continue
		}
		if s.Secrets[file], err = profiles.ReadSecret(file); err != nil {
			return s, nil, err
		}
	}
	if s.Authorities, err = o.Config.ReadAuthorities(); err == nil && len(s.Policy.Hosts) > 0 {
		s.Identity, authority, err = gateway.NewIdentity(slices.Sorted(maps.Keys(s.Policy.Hosts)))
	}
	return s, authority, err
}

func (o Options) maxConnections() int {
	return int(cmp.Or(o.Egress.Policy.MaxConnections, profiles.DefaultMaxConnections))
}

func (o Options) ports() []uint16 {
	var ports []uint16
	for _, d := range o.Egress.Policy.Allow {
		ports = append(ports, d.Port)
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

// addressesOf reads another process's network namespace from its folder in
// /proc. Rootless containerd has a namespace of its own, and no other view of
// the machine's addresses.
func addressesOf(procNet string) (addresses []netip.Addr) {
	trie, _ := os.ReadFile(filepath.Join(procNet, "fib_trie"))
	var leaf netip.Addr
	for line := range strings.Lines(string(trie)) {
		if text, ok := strings.CutPrefix(strings.TrimSpace(line), "|-- "); ok {
			leaf, _ = netip.ParseAddr(text)
		} else if strings.Contains(line, "/32 host LOCAL") && !slices.Contains(addresses, leaf) {
			addresses = append(addresses, leaf)
		}
	}
	table, _ := os.ReadFile(filepath.Join(procNet, "if_inet6"))
	for line := range strings.Lines(string(table)) {
		var raw []byte
		if _, err := fmt.Sscanf(line, "%x", &raw); err == nil && len(raw) == 16 {
			addresses = append(addresses, netip.AddrFrom16([16]byte(raw)))
		}
	}
	return addresses
}

// writeRoot fills the gateway's whole filesystem: what it takes to resolve a
// name. It leaves alone what has not changed.
func (o Options) writeRoot() error {
	var hosts []byte
	resolver, err := o.Egress.PodResolvConf, error(nil)
	if o.Egress.PodNetwork == "" {
		if resolver, err = readIfThere("/etc/resolv.conf"); err != nil {
			return err
		}
		if hosts, err = readIfThere("/etc/hosts"); err != nil {
			return err
		}
	}
	if len(o.Config.Nameservers) > 0 {
		resolver = nil
		for _, server := range o.Config.Nameservers {
			resolver = fmt.Appendln(resolver, "nameserver", server)
		}
	}
	// Modes are set apart, since containerd's umask may hide the files.
	etc := filepath.Join(o.Root, "etc")
	if _, err := os.Stat(etc); err != nil {
		if err := errors.Join(os.Mkdir(o.Root, 0o755), os.Mkdir(etc, 0o755), os.Chmod(o.Root, 0o755), os.Chmod(etc, 0o755)); err != nil {
			return err
		}
	}
	return errors.Join(replace(filepath.Join(etc, "resolv.conf"), resolver), replace(filepath.Join(etc, "hosts"), hosts))
}

func readIfThere(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return content, err
}

func replace(path string, content []byte) error {
	if old, err := os.ReadFile(path); err == nil && slices.Equal(old, content) {
		return nil
	}
	if err := errors.Join(os.WriteFile(path+".new", content, 0o644), os.Chmod(path+".new", 0o644)); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
