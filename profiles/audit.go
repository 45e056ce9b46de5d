package profiles

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/bellglass/bellglass/internal/daemon"
	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/units"
)

// Recording says which syscalls the audit log counts.
type Recording string

// The recordings.
const (
	RecordNone   Recording = "none"
	RecordDenied Recording = "denied"
	// RecordAll counts the allowed calls too, which is slow.
	RecordAll Recording = "all"
)

// Audit is a profile's say in the audit log.
type Audit struct{ Syscalls Recording }

func (a *Audit) read(v value) error {
	return keys{"syscalls": func(v value) error {
		text, err := v.text()
		if err != nil {
			return err
		}
		if known := []string{string(RecordNone), string(RecordDenied), string(RecordAll)}; !slices.Contains(known, fold(text)) {
			return v.fail(fault.SuggestOneOf(fold(text), known), "unknown choice %s", v.shown())
		}
		a.Syscalls = Recording(fold(text))
		return nil
	}}.table(v)
}

// Digest identifies all that the profile says, whichever files said it.
func (p *Profile) Digest() string { return fmt.Sprintf("sha256:%x", sha256.Sum256(p.TOML())) }

// AuditLog is the config's part of the audit log.
type AuditLog struct {
	// Dir is empty for the default place. See Folder.
	Dir string
	Off bool
	// Required refuses a create or an exec that cannot be recorded.
	Required bool
	// MaxSize caps one sandbox's file, and MaxTotal the folder.
	MaxSize, MaxTotal units.Size
}

// Folder returns where a shim keeps its logs.
func (a AuditLog) Folder(rootless bool) (string, error) {
	if a.Dir != "" {
		return a.Dir, nil
	}
	return (&daemon.Daemon{Rootless: rootless}).LogDir()
}

func (a *AuditLog) readDir(v value) error {
	if a.Off = v.is(none); a.Off {
		return nil
	}
	return absolutePath(&a.Dir)(v)
}

func (a *AuditLog) read(v value) error {
	err := keys{
		"required":  boolean(&a.Required),
		"max_size":  size(&a.MaxSize, minAuditSize, ""),
		"max_total": size(&a.MaxTotal, minAuditSize, ""),
	}.table(v)
	if err == nil && a.MaxSize > a.MaxTotal {
		return v.fail("lower max_size, or raise max_total", "one log may have %s, but all together only %s", a.MaxSize, a.MaxTotal)
	}
	return err
}
