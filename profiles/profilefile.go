package profiles

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/seccomp"
)

// apply lays a profile file over p, the profile that the file extends.
func (p *Profile) apply(file value, config *Config) error {
	p.Description = ""
	return keys{
		"version":     alreadyRead,
		"extends":     alreadyRead,
		"description": p.readDescription,
		"limits":      p.Limits.read,
		"scratch":     p.Scratch.read,
		"egress":      p.Egress.read(&config.Egress),
		"ingress":     p.Ingress.read,
		"commands":    p.Commands.read,
		"audit":       p.Audit.read,
		"syscalls":    func(v value) error { return readSyscalls(&p.Syscalls, v) },
		"mounts":      keys{"allow": allowedPaths(&p.Mounts), "keep_tokens": boolean(&p.Mounts.KeepTokens), "writable_git": boolean(&p.Mounts.WritableGit)}.table,
	}.table(file)
}

func (p *Profile) readDescription(v value) error {
	text, err := v.text()
	if err != nil {
		return err
	}
	p.Description = strings.Join(strings.Fields(text), " ")
	if utf8.RuneCountInString(p.Description) > maxDescription || strings.ContainsFunc(p.Description, unicode.IsControl) {
		return v.fail("put the rest in a comment", "expected at most %d characters, without control codes", maxDescription)
	}
	return nil
}

func (l *Limits) read(v value) error {
	// A new ceiling also becomes the default, unless the file gives one.
	if ceiling, set := v.lookup("memory"); set && !ceiling.is(none) {
		l.DefaultMemory = 0
	}
	if ceiling, set := v.lookup("processes"); set && !ceiling.is(none) {
		l.DefaultProcesses = 0
	}
	err := keys{
		"memory":            size(&l.Memory, minMemory, none),
		"default_memory":    size(&l.DefaultMemory, minMemory, none),
		"processes":         count(&l.Processes, 1, maxProcesses, none),
		"default_processes": count(&l.DefaultProcesses, 1, maxProcesses, none),
		"cpus":              cpus(&l.CPUs),
		"open_files":        count(&l.OpenFiles, minOpenFiles, maxOpenFiles, ""),
		"timeout":           duration(&l.Timeout),
	}.table(v)
	if err != nil {
		return err
	}
	if err := checkCeiling(v, "memory", l.Memory, l.DefaultMemory); err != nil {
		return err
	}
	return checkCeiling(v, "processes", l.Processes, l.DefaultProcesses)
}

func checkCeiling[T units.Size | int64](limits value, key string, ceiling, byDefault T) error {
	at, found := limits.lookup("default_" + key)
	if !found {
		if at, found = limits.lookup(key); !found {
			return nil // inherited, and checked there
		}
	}
	switch {
	case ceiling == 0 && byDefault == 0:
		return at.fail(fmt.Sprintf("set %s or default_%[1]s", key), "this leaves a sandbox with no limit on %s", key)
	case ceiling != 0 && byDefault > ceiling:
		return at.fail("lower it, or raise "+key, "%v is above the ceiling of %v", byDefault, ceiling)
	}
	return nil
}

func readSyscalls(policy *seccomp.Policy, v value) error {
	var allow, deny []string
	err := keys{
		"groups": listOf(&policy.Groups, syscallGroup),
		"allow":  listOf(&allow, allowEntry),
		"deny":   listOf(&deny, denyEntry),
	}.table(v)
	*policy = policy.Amend(allow, deny)
	return err
}

func syscallGroup(target *seccomp.Group) reader {
	return func(v value) error {
		text, err := v.text()
		if err != nil {
			return err
		}
		name := strings.TrimPrefix(fold(text), seccomp.GroupPrefix)
		if *target = seccomp.Group(strings.ReplaceAll(name, "_", "-")); target.Known() {
			return nil
		}
		hint := fault.SuggestOneOf(name, groupNames(""))
		if seccomp.Known(name) {
			hint = name + " is a syscall: list it in allow or deny, without " + seccomp.GroupPrefix
		}
		return v.fail(hint, "unknown group %s", v.shown())
	}
}

func groupNames(prefix string) []string {
	var names []string
	for _, group := range seccomp.Groups() {
		names = append(names, prefix+string(group))
	}
	return names
}

// syscallEntry reads a syscall's name or "@group".
func (v value) syscallEntry() (string, error) {
	text, err := v.text()
	if err != nil {
		return "", err
	}
	name := fold(text)
	if strings.HasPrefix(name, seccomp.GroupPrefix) {
		var group seccomp.Group
		err := syscallGroup(&group)(v)
		return seccomp.GroupPrefix + string(group), err
	}
	if !seccomp.Known(name) {
		candidates := slices.Concat(groupNames(seccomp.GroupPrefix), seccomp.Syscalls())
		return "", v.fail(fault.Suggest(name, candidates, `use the kernel's name for the call, or "@group"`), "unknown syscall %s", v.shown())
	}
	return name, nil
}

func allowEntry(target *string) reader {
	return func(v value) (err error) {
		if *target, err = v.syscallEntry(); err != nil {
			return err
		}
		if reason, forbidden := seccomp.Forbidden(*target); forbidden {
			return v.fail("remove it", "no profile can allow %s: %s", *target, reason)
		}
		return nil
	}
}

func denyEntry(target *string) reader {
	return func(v value) (err error) {
		if *target, err = v.syscallEntry(); err != nil {
			return err
		}
		if err := (seccomp.Policy{Deny: []string{*target}}).Validate(); err != nil {
			return v.fail("deny single calls instead", "%v", err)
		}
		return nil
	}
}
