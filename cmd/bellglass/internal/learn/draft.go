package learn

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/textfile"
	"github.com/bellglass/bellglass/internal/tomltext"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/seccomp"
)

// marker tells a learned file from one that must not be overwritten.
const marker = "# Learned by 'bellglass learn'. Each further run rewrites [syscalls] and egress.allow, and keeps the rest."

// draft is the profile that is being learned.
type draft struct {
	config *profiles.Config
	path   string
	// text is the file so far, and parent the profile that it extends.
	text   []byte
	parent *profiles.Profile
	// bounds is what the command may do while it is watched, and so the most
	// that can be learned.
	bounds seccomp.Policy

	// What has been learned. denied is what the file's owner has ruled out.
	calls, denied, hosts set
	ipSockets            bool
}

// newDraft goes on from old, the text of a learned file, or else begins from
// base, a profile's name or file. Either may be empty.
func newDraft(config *profiles.Config, path string, old []byte, base string) (*draft, error) {
	d := &draft{config: config, path: path, text: textfile.Normalize(old), calls: set{}, hosts: set{}}
	isNew := len(bytes.TrimSpace(d.text)) == 0
	if !isNew && !bytes.Contains(d.text, []byte(marker)) {
		return nil, fault.Refusef("name another file; to start from this one, give it to --profile", "%s exists, and was not written by 'bellglass learn'", path)
	}
	baseText, baseProfile, err := loadBase(config, base)
	if err != nil {
		return nil, err
	}
	if isNew {
		d.text = baseText
	}
	own, err := d.profile()
	if err != nil {
		return nil, err
	}
	file, err := tomltext.Decode(d.text)
	if err != nil {
		return nil, err
	}
	extends, _ := field(file, "extends").(string)
	if d.parent, err = config.Profile(cmp.Or(extends, profiles.Default)); err != nil {
		return nil, err
	}
	for _, host := range own.Egress.Allow {
		if !slices.Contains(d.parent.Egress.Allow, host) {
			d.hosts[host.String()] = true
		}
	}
	// The parent's single calls are denied only so that they are not inherited.
	d.bounds, d.denied = baseProfile.Syscalls, setOf(own.Syscalls.Deny).without(setOf(d.parent.Syscalls.Allow))
	if !isNew {
		d.calls, d.ipSockets = allowedBy(own.Syscalls), slices.Contains(own.Syscalls.Groups, seccomp.IPSockets)
		if base == "" {
			d.bounds = d.parent.Syscalls
		}
		d.bounds.Groups = slices.Concat(d.bounds.Groups, own.Syscalls.Groups)
		d.bounds = d.bounds.Amend(d.calls.sorted(), d.denied.sorted())
	}
	return d, nil
}

// field ignores case, as profiles do.
func field(table tomltext.Table, name string) any {
	for key, value := range table {
		if strings.EqualFold(key, name) {
			return value
		}
	}
	return nil
}

// loadBase returns a profile, and the text of a file that says the same.
func loadBase(config *profiles.Config, base string) ([]byte, *profiles.Profile, error) {
	if profiles.IsFile(base) {
		text, err := profiles.ReadFile(base, base)
		if err != nil {
			return nil, nil, err
		}
		profile, err := config.ParseProfile(base, text)
		return textfile.Normalize(text), profile, err
	}
	profile, err := config.Load(base)
	if err != nil {
		return nil, nil, err
	}
	return fmt.Appendf(nil, "version = %d\nextends = %q\n", profiles.FormatVersion, profile.Name), profile, nil
}

func (d *draft) profile() (*profiles.Profile, error) { return d.config.ParseProfile(d.path, d.text) }

// add learns calls, as far as the bounds allow.
func (d *draft) add(calls set, exact bool) {
	if !exact {
		calls = widen(calls)
	}
	d.calls = d.calls.union(calls.within(allowedBy(d.bounds)))
}

// rewrite puts what has been learned into the text.
func (d *draft) rewrite() error {
	isLearned := func(key []string) bool {
		return strings.EqualFold(key[0], "syscalls") || len(key) == 2 && strings.EqualFold(key[0]+"."+key[1], "egress.allow")
	}
	text, err := tomltext.RemoveTables(d.text, isLearned, marker)
	if err != nil {
		return err
	}
	lines := strings.Split(marker+"\n"+strings.TrimSpace(string(text)), "\n")
	if len(d.hosts) > 0 {
		header := slices.IndexFunc(lines, func(line string) bool {
			name, _, _ := strings.Cut(line, "#")
			return strings.EqualFold(strings.Join(strings.Fields(name), ""), "[egress]")
		})
		if header < 0 {
			lines = append(lines, "", "[egress]")
			header = len(lines) - 1
		}
		lines = slices.Insert(lines, header+1, "allow = [\n"+list(d.hosts.sorted())+"]")
	}
	d.text = []byte(strings.Join(lines, "\n") + "\n\n" + d.syscallsTable())
	return nil
}

func (d *draft) syscallsTable() string {
	groups := "[] # but for base, which is always on"
	if d.ipSockets {
		// No single call opens IP sockets, and their group alone would close Unix ones.
		groups = `["ip-sockets"]`
		if slices.Contains(d.bounds.Groups, seccomp.LocalSockets) {
			groups = `["local-sockets", "ip-sockets"]`
		}
	}
	table := "[syscalls]\ngroups = " + groups + "\nallow = [\n"
	for _, group := range append(seccomp.Groups(), "") {
		names := slices.DeleteFunc(d.calls.sorted(), func(name string) bool { return groupOf(name) != group })
		if group != seccomp.Base && len(names) > 0 {
			table += fmt.Sprintf("  # Of %q: %s\n%s", cmp.Or(group, "no group"), cmp.Or(group.Purpose(), "single calls"), list(names))
		}
	}
	table += "]\n"
	if deny := d.denied.union(setOf(d.parent.Syscalls.Allow).without(d.calls)); len(deny) > 0 {
		table += "deny = [\n" + list(deny.sorted()) + "]\n"
	}
	return table
}

// list sets a TOML array's items in lines.
func list(names []string) string {
	const width = 100
	text, line := "", " "
	for _, name := range names {
		item := " " + tomltext.Quote(name) + ","
		if len(line) > 1 && len(line)+len(item) > width {
			text, line = text+line+"\n", " "
		}
		line += item
	}
	return text + line + "\n"
}
