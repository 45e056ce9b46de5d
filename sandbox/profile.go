package sandbox

import (
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/profiles"
	"github.com/bellglass/bellglass/sandbox/internal/task"
	"github.com/bellglass/bellglass/seccomp"
)

// A guest says what a sandbox's first process needs, and which program of ours, if any, is put in.
type guest struct {
	program wire.Program
	// needs are the syscalls without which it crashes or spins, in the role that role names.
	needs []string
	role  string
	// timeout, if any, applies where neither the call nor the profile sets one.
	timeout time.Duration
	// once, if not nil, is the only command of a sandbox that is not to be kept.
	once *Command
}

var firstProcess = guest{
	program: wire.Init, role: "a kept sandbox's first process",
	needs: []string{"clone", "futex", "mmap", "nanosleep", "pause", "ppoll", "rt_sigaction", "rt_sigprocmask", "sigaltstack"},
}

func (g guest) check(policy seccomp.Policy) error {
	if g.needs == nil {
		return nil
	}
	arch := seccomp.NativeArch()
	filter, err := seccomp.Generate(policy, arch)
	if err != nil {
		return err
	}
	missing := slices.DeleteFunc(slices.Clone(g.needs), func(name string) bool {
		return !arch.Has(name) || name == "ppoll" && arch.Has("pause") || // it only stands in for pause
			slices.ContainsFunc(filter.Syscalls, func(rule specs.LinuxSyscall) bool { return slices.Contains(rule.Names, name) })
	})
	if len(missing) > 0 {
		return fault.Refusef("add them to syscalls.allow, or use 'bellglass run'", "the profile denies calls that %s needs: %s", g.role, strings.Join(missing, ", "))
	}
	return nil
}

// settings renders the options' profile, with changes, for the shim. It adds
// the guest's timeout to r.
func (c *Client) settings(r *task.Request, o Options, changes profiles.Overrides, g guest) ([]byte, error) {
	isFile := profiles.IsFile(o.Profile)
	if o.ProfileText != nil && !isFile {
		return nil, fault.Refusef("set Profile to a name with a dot, such as job.toml", "the profile's text has no file name")
	}
	changes.Record = profiles.RecordDenied // each result tells of denied syscalls
	var profile *profiles.Profile
	config, err := profiles.ConfigFor(c.tasks.Daemon)
	if err == nil && o.ProfileText != nil {
		profile, err = config.ParseProfile(o.Profile, o.ProfileText)
	} else if err == nil {
		profile, err = config.Load(o.Profile)
	}
	switch {
	case err != nil && isFile:
		return nil, fault.Refuse(err)
	case err != nil:
		// What we cannot read, or find fault with, is for the shim to judge.
		return changes.Extend(o.Profile), nil
	case profile.Audit.Syscalls != profiles.RecordNone:
		changes.Record = ""
	}
	if g.timeout > 0 && profile.Limits.Timeout == 0 && changes.Timeout == 0 {
		r.Env = slices.Concat([]string{wire.EnvTimeout + "=" + g.timeout.String()}, r.Env)
	}
	if ceiling := profile.Scratch.Tmpfs; ceiling.Grows || changes.Tmpfs <= ceiling.Size {
		changes.Tmpfs = 0
	}
	if err := g.check(profile.Syscalls); err != nil {
		return nil, err
	}
	if g.program != "" && profile.Commands.Allow != nil {
		changes.Commands.Allow = append(profile.Commands.Allow, profiles.Command{Path: g.program.Inside()})
	}
	if !isFile {
		return changes.Extend(o.Profile), nil
	}
	settings, err := config.Amend(profile, o.Profile, changes)
	if err != nil {
		return nil, fault.Refuse(err)
	}
	return settings, nil
}
