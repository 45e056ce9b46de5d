package main

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/bellglass/bellglass/internal/wire/inside"
)

// attributeSpace holds the extended attributes that a user may set.
const attributeSpace = "user."

func tellEntry(out *inside.Sender, path string) error {
	entry, err := describe(path)
	if err != nil {
		return err
	}
	return inside.Tell(out, entry)
}

func describe(path string) (inside.Entry, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return inside.Entry{}, err
	}
	return entryOf(path, info), nil
}

func entryOf(path string, info fs.FileInfo) inside.Entry {
	stat := info.Sys().(*syscall.Stat_t)
	entry := inside.Entry{
		Path: []byte(path), Size: info.Size(), Mode: info.Mode(), Owner: users.nameOf(stat.Uid), Group: groups.nameOf(stat.Gid),
	}
	// JSON has no other years.
	if modified := info.ModTime().UTC(); modified.Year() > 0 && modified.Year() < 10_000 {
		entry.Modified = modified
	}
	if info.Mode().IsRegular() {
		entry.Attributes = attributesOf(path)
	} else if info.Mode()&fs.ModeSymlink != 0 {
		target, _ := os.Readlink(path) // it may have gone
		entry.TargetMode = fs.ModeSymlink
		if end, err := os.Stat(path); err == nil {
			resolved, _ := filepath.EvalSymlinks(path) // which fails for some in /proc
			target, entry.TargetMode = cmp.Or(resolved, target), end.Mode()
		}
		entry.Target = []byte(target)
	}
	return entry
}

// attributesOf leaves out those that do not fit in inside.MaxAttributes.
func attributesOf(path string) map[string]string {
	buffer := make([]byte, inside.MaxAttributes)
	size, err := syscall.Listxattr(path, buffer)
	if err != nil {
		return nil
	}
	attributes := map[string]string{}
	for _, full := range list(buffer[:size]).items() {
		if name, isUsers := strings.CutPrefix(full, attributeSpace); isUsers && len(name) < len(buffer) {
			if size, err := syscall.Getxattr(path, full, buffer[len(name):]); err == nil {
				attributes[name], buffer = string(buffer[len(name):][:size]), buffer[len(name)+size:]
			}
		}
	}
	return attributes
}

// accounts names IDs from a file such as /etc/passwd. Package os/user would bring in cgo.
type accounts struct {
	file  string
	names map[string]string
}

var users, groups = accounts{file: "/etc/passwd"}, accounts{file: "/etc/group"}

func (a *accounts) nameOf(id uint32) string {
	if a.names == nil {
		a.names = map[string]string{}
		content, _ := os.ReadFile(a.file) // an image need not have it
		for line := range strings.Lines(string(content)) {
			if fields := strings.Split(line, ":"); len(fields) > 2 && a.names[fields[2]] == "" {
				a.names[fields[2]] = fields[0]
			}
		}
	}
	number := strconv.FormatUint(uint64(id), 10)
	return cmp.Or(a.names[number], number)
}
