package spec

import (
	"github.com/opencontainers/runtime-spec/specs-go"
)

// plain is ctr, the bellglass CLI, or any other client that adds nothing of its own.
type plain struct{ *hardening }

func (plain) classify(m specs.Mount, _ HostFile) sourceKind {
	// Rootless engines bind these where they cannot mount them afresh.
	if m.Source == m.Destination && within("/sys", m.Destination) {
		return hostSys
	}
	return hostPath
}

func (plain) ownsHook(string, specs.Hook) bool                    { return false }
func (plain) ownsNamespace(specs.LinuxNamespaceType, string) bool { return false }
func (plain) needsAnnotation(string) bool                         { return false }
func (plain) marksPrivileged() bool                               { return false }
func (plain) leaveNetwork()                                       {}
func (plain) extraHosts() []string                                { return nil }
func (plain) favoursAgainstOOM() bool                             { return false }
func (plain) hint(commandLine, _ string) string                   { return commandLine }

func (p plain) unmountedVolumes() []string {
	if p.Catalog == nil {
		return nil
	}
	return p.Catalog.DeclaredVolumes()
}
