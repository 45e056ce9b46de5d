package egress

import (
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/shim/internal/gateway"
)

// writeRoot fills the gateway's whole filesystem: what it takes to resolve a
// name. It leaves alone what has not changed.
func (o Options) writeRoot() error {
	resolver, hosts, err := o.resolverFiles()
	if err != nil {
		return err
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

func (o Options) resolverFiles() (resolver, hosts []byte, err error) {
	inPod := o.Egress.PodNetwork != ""
	if !inPod {
		if hosts, err = readIfThere("/etc/hosts"); err != nil {
			return nil, nil, err
		}
	}
	servers := o.Config.Nameservers
	switch {
	case len(servers) > 0:
	case inPod:
		servers, err = podNameservers(o.Egress.PodResolvConf, nodeNameservers())
	default:
		resolver, err = readIfThere("/etc/resolv.conf")
	}
	for _, server := range servers {
		resolver = fmt.Appendln(resolver, "nameserver", server)
	}
	return resolver, hosts, err
}

// podNameservers takes only the servers from a pod's resolv.conf, and only those
// of the cluster or the node. The pod's author writes that file, and with a
// server or a search domain of their own would choose where allowed names lead.
func podNameservers(resolvConf []byte, ofNode []netip.Addr) ([]netip.Addr, error) {
	servers := nameserversIn(resolvConf)
	for _, server := range servers {
		if gateway.IsPublic(server) && !slices.Contains(ofNode, server) {
			return nil, fault.Failf("remove it from the pod's dnsConfig, or have the administrator set egress.nameservers in the config",
				"the pod's name server %s is neither private nor the node's", server)
		}
	}
	return servers, nil
}

func nodeNameservers() (servers []netip.Addr) {
	// Where the first names systemd's stub, kubelet reads the second.
	for _, path := range []string{"/etc/resolv.conf", "/run/systemd/resolve/resolv.conf"} {
		content, _ := os.ReadFile(path) // fewer servers only refuse more
		servers = append(servers, nameserversIn(content)...)
	}
	return servers
}

func nameserversIn(resolvConf []byte) (servers []netip.Addr) {
	for line := range strings.Lines(string(resolvConf)) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == "nameserver" {
			if server, err := netip.ParseAddr(fields[1]); err == nil {
				servers = append(servers, server)
			}
		}
	}
	return servers
}

func readIfThere(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return content, err
}

func replace(path string, content []byte) error {
	switch old, err := os.ReadFile(path); {
	case errors.Is(err, fs.ErrNotExist): // no gateway reads it yet, so the start is spared a sync
		return errors.Join(os.WriteFile(path, content, 0o644), os.Chmod(path, 0o644))
	case err == nil && slices.Equal(old, content):
		return nil
	}
	return renameio.WriteFile(path, content, 0o644, renameio.WithTempDir(filepath.Dir(path)))
}
