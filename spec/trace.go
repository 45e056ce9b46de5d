package spec

import (
	"path"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/wire"
)

const (
	maxTrace  = 128
	traceForm = "use a W3C traceparent, or up to 128 letters, digits and . _ : / = + @ -"
)

// TraceID returns the trace ID of a W3C traceparent, or else text itself if it
// can serve as one. A traceparent that the W3C calls invalid, and says to
// ignore, is ok but gives no ID.
func TraceID(text string) (id string, ok bool) {
	text = strings.TrimSpace(text)
	if text == "" || len(text) > maxTrace || strings.ContainsFunc(text, func(r rune) bool {
		return !isHostWord(string(r)) && !strings.ContainsRune(":/=+@", r)
	}) {
		return "", false
	}
	lower := strings.ToLower(text)
	parts := strings.Split(lower, "-")
	if len(parts) >= 4 && len(parts[0]) == 2 && len(parts[1]) == 32 && len(parts[2]) == 16 && strings.Trim(lower, "0123456789abcdef-") == "" {
		if parts[0] == "ff" || strings.Trim(parts[1], "0") == "" || strings.Trim(parts[2], "0") == "" {
			return "", true
		}
		return parts[1], true
	}
	return text, true
}

// ContainerTrace is the trace ID that a spec gives, if any.
func ContainerTrace(s *specs.Spec) string {
	if id, _ := TraceID(s.Annotations[wire.AnnotationTrace]); id != "" {
		return id
	}
	return ProcessTrace(s.Process)
}

// ProcessTrace is the trace ID that a process is given, if any. Kubernetes
// cannot set an exec's environment, so `env TRACEPARENT=… command` counts too.
func ProcessTrace(p *specs.Process) string {
	if p == nil {
		return ""
	}
	text := environment(p.Env).get(wire.EnvTrace)
	if len(p.Args) > 0 && path.Base(p.Args[0]) == "env" {
		for _, arg := range p.Args[1:] {
			name, value, isSetting := strings.Cut(arg, "=")
			if !isSetting {
				break
			}
			if name == wire.EnvTrace {
				text = value
			}
		}
	}
	id, _ := TraceID(text)
	return id
}
