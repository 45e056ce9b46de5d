package egress

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// addressesOf reads another process's network namespace from its folder in
// /proc. Rootless containerd has a namespace of its own, and no other view of
// the machine's addresses.
func addressesOf(procNet string) ([]netip.Addr, error) {
	trie, err := os.ReadFile(filepath.Join(procNet, "fib_trie"))
	if err != nil {
		return nil, err
	}
	var addresses []netip.Addr
	var leaf netip.Addr
	for line := range strings.Lines(string(trie)) {
		if text, ok := strings.CutPrefix(strings.TrimSpace(line), "|-- "); ok {
			leaf, _ = netip.ParseAddr(text)
		} else if strings.Contains(line, "/32 host LOCAL") && !slices.Contains(addresses, leaf) {
			addresses = append(addresses, leaf)
		}
	}
	table, err := readIfThere(filepath.Join(procNet, "if_inet6"))
	for line := range strings.Lines(string(table)) {
		var raw []byte
		if _, err := fmt.Sscanf(line, "%x", &raw); err == nil && len(raw) == 16 {
			addresses = append(addresses, netip.AddrFrom16([16]byte(raw)))
		}
	}
	return addresses, err
}
