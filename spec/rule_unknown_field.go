package spec

import (
	"fmt"
	"reflect"

	"github.com/bellglass/bellglass/internal/wire"
)

// These bound the work that one spec can ask for.
const (
	// MaxSize is the largest config.json, in bytes.
	MaxSize   = 4 << 20
	maxMounts = 250
)

// checkShape reports whether the rules can read the spec at all.
func (h *hardening) checkShape() bool {
	switch s := h.in; {
	case s == nil || s.Linux == nil:
		h.refuse(wire.RuleUnknownField, "the spec has no linux section", "bellglass runs Linux containers only")
	case s.Process == nil:
		h.refuse(wire.RuleProcess, "the spec has no process", "give a command to run")
	case s.Root == nil:
		h.refuse(wire.RuleRootFilesystem, "the spec has no root filesystem", "run an image")
	case len(s.Mounts) > maxMounts:
		h.refuse(wire.RuleMounts, fmt.Sprintf("the spec has %d mounts; the limit is %d", len(s.Mounts), maxMounts),
			"mount a common parent folder instead")
	}
	return len(h.reasons) == 0
}

// field is a part of the spec, named as in config.json.
type field struct {
	name  string
	value any
}

func (f field) isSet() bool {
	v := reflect.ValueOf(f.value)
	if v.Kind() == reflect.Slice || v.Kind() == reflect.Map {
		return v.Len() > 0
	}
	return !v.IsZero()
}

// dropped records each of fields that the caller set and no rule copies.
func (v *verdict) dropped(rule wire.Rule, fields ...field) {
	for _, f := range fields {
		if f.isSet() {
			v.changed(rule, "dropped %s", f.name)
		}
	}
}

// dropUnknownFields accounts for what gVisor ignores, fails on, or would
// apply to the host.
func dropUnknownFields(h *hardening) {
	s, p, l := h.in, h.in.Process, h.in.Linux
	for _, f := range []field{{"solaris", s.Solaris}, {"windows", s.Windows}, {"vm", s.VM}, {"zos", s.ZOS}, {"freebsd", s.FreeBSD}} {
		if f.isSet() {
			h.refuse(wire.RuleUnknownField, "the spec has a "+f.name+" section", "remove it; bellglass runs Linux containers only")
		}
	}
	h.dropped(wire.RuleUnknownField,
		field{"domainname", s.Domainname},
		field{"process.commandLine", p.CommandLine},
		field{"process.apparmorProfile", p.ApparmorProfile},
		field{"process.selinuxLabel", p.SelinuxLabel},
		field{"process.scheduler", p.Scheduler},
		field{"process.ioPriority", p.IOPriority},
		field{"process.execCPUAffinity", p.ExecCPUAffinity},
		field{"linux.sysctl", l.Sysctl},
		field{"linux.maskedPaths", l.MaskedPaths},
		field{"linux.readonlyPaths", l.ReadonlyPaths},
		field{"linux.mountLabel", l.MountLabel},
		field{"linux.intelRdt", l.IntelRdt},
		field{"linux.memoryPolicy", l.MemoryPolicy},
		field{"linux.personality", l.Personality},
		field{"linux.timeOffsets", l.TimeOffsets},
	)
}
