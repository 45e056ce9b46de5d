package spec

import (
	"bytes"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
)

const sandboxName = "sandbox"

// File is a file that the shim must write, readable by all, for the hardened
// spec to mount.
type File struct {
	Path    string
	Content []byte
}

func (h *hardening) addFile(destination string, content []byte) {
	path := filepath.Join(h.Bundle, WorkDir, "files", strconv.Itoa(len(h.result.Files)))
	h.result.Files = append(h.result.Files, File{path, content})
	h.out.Mounts = append(h.out.Mounts, specs.Mount{
		Destination: destination, Type: "bind", Source: path,
		Options: append([]string{"bind", "rprivate"}, h.mountOptions(destination, false, true)...),
	})
}

// addIdentityFiles gives the user a name and the sandbox a hostname that
// resolves. Without them whoami, git and Node's os.userInfo fail.
func addIdentityFiles(h *hardening) {
	if h.result.Role == Pause {
		return
	}
	user := h.out.Process.User
	h.generate(wire.RuleUser, "/etc/passwd", func(image []byte) []byte { return withUser(image, user, h.result.home) })
	h.generate(wire.RuleUser, "/etc/group", func(image []byte) []byte { return withGroup(image, user.GID) })
	h.generate(wire.RuleNetwork, "/etc/hosts", func([]byte) []byte { return h.hostsFile() })
	if text := h.gitConfig(); text != "" {
		h.generate(wire.RuleUser, "/etc/gitconfig", func(image []byte) []byte { return append(image, "\n"+text...) })
	}
}

// generate mounts a read-only file made from the image's own, unless the
// caller mounted something over that place.
func (h *hardening) generate(rule wire.Rule, path string, edit func(image []byte) []byte) {
	h.generateAs(rule, path, path, edit)
}

// generateAs is generate for a path that the audit log must know by another name.
func (h *hardening) generateAs(rule wire.Rule, name, path string, edit func(image []byte) []byte) {
	destination, ok := h.resolveDestination(path)
	if top := h.covering(destination); !ok || top != nil && !h.isLayer(*top) {
		return
	}
	// A file that is missing, huge or no regular file counts as empty.
	image, _ := h.Host.ReadImageFile(destination)
	h.addFile(destination, edit(bytes.Clone(image)))
	h.changed(rule, "generated a read-only %s", name)
}

// withUser makes home the home of the user's entry, adding one if need be.
func withUser(passwd []byte, user specs.User, home string) []byte {
	if strings.ContainsAny(home, ":\n") { // the image's links chose it
		home = "/tmp"
	}
	entries := parseEntries(passwd, 7)
	i := entries.find(user.UID)
	if i < 0 {
		name := entries.freeName(user.UID)
		i, entries = len(entries), append(entries, []string{name, "x", fmt.Sprint(user.UID), fmt.Sprint(user.GID), name, "", "/bin/sh"})
	}
	entries[i][5] = home
	return entries.bytes()
}

func withGroup(group []byte, gid uint32) []byte {
	entries := parseEntries(group, 4)
	if entries.find(gid) < 0 {
		entries = append(entries, []string{entries.freeName(gid), "x", fmt.Sprint(gid), ""})
	}
	return entries.bytes()
}

// entries are the lines of /etc/passwd or /etc/group: name, password, ID, ...
type entries [][]string

func parseEntries(content []byte, fields int) entries {
	var parsed entries
	for line := range strings.Lines(string(content)) {
		if entry := strings.Split(strings.TrimRight(line, "\r\n"), ":"); len(entry) == fields {
			parsed = append(parsed, entry)
		}
	}
	return parsed
}

func (e entries) find(id uint32) int {
	text := fmt.Sprint(id)
	return slices.IndexFunc(e, func(entry []string) bool { return entry[2] == text })
}

func (e entries) freeName(id uint32) string {
	if slices.ContainsFunc(e, func(entry []string) bool { return entry[0] == sandboxName }) {
		return fmt.Sprint(sandboxName, id)
	}
	return sandboxName
}

func (e entries) bytes() []byte {
	var content []byte
	for _, entry := range e {
		content = append(content, strings.Join(entry, ":")+"\n"...)
	}
	return content
}

// hostsFile puts our lines first: the address that an engine gives the
// hostname does not exist inside.
func (h *hardening) hostsFile() []byte {
	content := fmt.Appendf(nil, "127.0.0.1\tlocalhost\n::1\t%s\n127.0.0.1\t%s\n", h.namesOfIPv6Loopback(), h.out.Hostname)
	for _, extra := range h.engine.extraHosts() {
		name, text, _ := strings.Cut(extra, ":")
		if address, err := netip.ParseAddr(text); err == nil && isHostWord(name) {
			content = fmt.Appendf(content, "%s\t%s\n", address.WithZone(""), name)
		}
	}
	for line := range strings.Lines(string(h.engineHosts)) {
		if !slices.Contains(strings.Fields(line), h.out.Hostname) {
			content = append(content, line...)
		}
	}
	return content
}
