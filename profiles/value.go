package profiles

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/bellglass/bellglass/internal/fault"
)

// value is one decoded TOML value that knows where it stands, so that every
// error about it names the file, the line and the key.
type value struct {
	doc  *document
	path []string // keys as the file spells them, and list indexes
	key  string   // the dotted key, for messages
	raw  any      // as go-toml decodes it
}

// reader stores a value somewhere, or says what is wrong with it.
type reader func(value) error

// keys gives the reader for each key that a table may hold.
type keys map[string]reader

func (v value) fail(hint, format string, args ...any) error {
	cause := fmt.Sprintf(format, args...)
	if v.key != "" {
		cause = v.key + ": " + cause
	}
	return &fault.Error{File: v.doc.name, Line: v.doc.lineOf(v.path), Cause: cause, Hint: hint}
}

// shown is the value as a message quotes it.
func (v value) shown() string {
	switch raw := v.raw.(type) {
	case string:
		return fault.Quote(raw)
	case []any:
		return "a list"
	case map[string]any:
		return "a table"
	}
	return fmt.Sprint(v.raw)
}

func (v value) field(name string, raw any) value {
	return value{doc: v.doc, path: append(slices.Clone(v.path), name), key: strings.TrimPrefix(v.key+"."+name, "."), raw: raw}
}

// foldKey makes "Open-Files" the same key as "open_files".
func foldKey(name string) string { return strings.ReplaceAll(fold(name), "-", "_") }

func fold(word string) string { return strings.ToLower(strings.TrimSpace(word)) }

// lookup finds a key of a table ahead of reading the table.
func (v value) lookup(key string) (value, bool) {
	table, _ := v.raw.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(table)) {
		if foldKey(name) == key {
			return v.field(name, table[name]), true
		}
	}
	return value{}, false
}

// eachField visits a table's fields in a fixed order, under their folded names.
func (v value) eachField(foldName func(string) string, visit func(name string, field value) error) error {
	table, ok := v.raw.(map[string]any)
	if !ok {
		return v.fail(fmt.Sprintf("write [%s] on a line of its own, with its keys below", v.key), "expected a table, found %s", v.shown())
	}
	if len(table) > maxListLength {
		return v.fail("remove some", "more than %d keys", maxListLength)
	}
	seen := make(map[string]string, len(table))
	for _, spelling := range slices.Sorted(maps.Keys(table)) {
		name, field := foldName(spelling), v.field(spelling, table[spelling])
		if other, twice := seen[name]; twice {
			return field.fail("keep one of them", "also set as %s", fault.Quote(other))
		}
		seen[name] = spelling
		if err := visit(name, field); err != nil {
			return err
		}
	}
	return nil
}

// table reads a table, and refuses any key that it does not know.
func (known keys) table(v value) error {
	return v.eachField(foldKey, func(name string, field value) error {
		if read, ok := known[name]; ok {
			return read(field)
		}
		spelling := field.path[len(field.path)-1]
		field.key = v.key
		hint := fault.SuggestOneOf(name, slices.Sorted(maps.Keys(known)))
		if home, misplaced := homeOfKey[name]; misplaced {
			hint = name + " belongs " + home
		}
		return field.fail(hint, "unknown key %s", fault.Quote(spelling))
	})
}

const (
	atTopOfProfile = "in a profile file, above the first [table]"
	atTopOfConfig  = "in config.toml, above the first [table]"
	underLimits    = "under [limits] in a profile file"
	underScratch   = "under [scratch] in a profile file"
	underSyscalls  = "under [syscalls] in a profile file"
	underEgress    = "under [egress] in a profile file"
	underIngress   = "under [ingress] in a profile file"
	underHost      = `under [egress.hosts."NAME"] in a profile file`
	underWayOut    = "under [egress] in config.toml"
	underAudit     = "under [audit] in config.toml"
	inProfile      = "in a profile file, as a table of its own"
)

// homeOfKey helps with a right key in the wrong place, which TOML invites: a
// line added at the end of a file lands in its last table.
var homeOfKey = map[string]string{
	"extends": atTopOfProfile, "description": atTopOfProfile,
	"limits": inProfile, "scratch": inProfile, "syscalls": inProfile, "commands": inProfile,
	"memory": underLimits, "default_memory": underLimits, "processes": underLimits, "default_processes": underLimits,
	"cpus": underLimits, "open_files": underLimits, "timeout": underLimits,
	"exec": underScratch, "tmp": underScratch, "home": underScratch, "var_tmp": underScratch,
	"shm": underScratch, "tmpfs": underScratch, "empty_dir": underScratch, "layers": underScratch, "disk": underScratch,
	"groups": underSyscalls, "deny": underSyscalls, "keep_tokens": "under [mounts] in a profile file",
	"writable_git":    "under [mounts] in a profile file",
	"default_profile": atTopOfConfig, "allowed_profiles": atTopOfConfig, "profile_dir": atTopOfConfig,
	"kubelet_root": atTopOfConfig, "allowed_hooks": atTopOfConfig, "accept_unenforced_limits": atTopOfConfig,
	"audit_dir": atTopOfConfig, "max_size": underAudit, "max_total": underAudit, "required": underAudit,
	"may_request": underEgress, "allow_private": underEgress, "max_connections": underEgress, "idle_timeout": underEgress,
	"requests": underHost, "max_request": underHost, "secrets": underHost,
	"nameservers": underWayOut, "ca_file": underWayOut, "proxy": underWayOut,
	"ingress": inProfile, "ports": underIngress, "default_ports": underIngress,
	"validator": "in config.toml, as a table of its own",
}

// listOf reads a list into target, which is then never nil.
func listOf[T any](target *[]T, readItem func(*T) reader) reader {
	return func(v value) error {
		items, ok := v.raw.([]any)
		if !ok {
			return v.fail("put it in square brackets", "expected a list, found %s", v.shown())
		}
		if len(items) > maxListLength {
			return v.fail("remove some", "more than %d entries", maxListLength)
		}
		*target = make([]T, len(items))
		for i, raw := range items {
			item := value{doc: v.doc, path: append(slices.Clone(v.path), strconv.Itoa(i)), key: v.key, raw: raw}
			if err := readItem(&(*target)[i])(item); err != nil {
				return err
			}
		}
		return nil
	}
}

// alreadyRead stands for a key that was dealt with before its table.
func alreadyRead(value) error { return nil }
