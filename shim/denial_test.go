package shim

import (
	"testing"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/seccomp"
	"github.com/bellglass/bellglass/test/assert"
)

func TestADenialHasAGroundOnlyIfAllowingCannotHelp(t *testing.T) {
	for _, e := range []struct {
		allow   []string
		syscall string
		want    audit.Ground
	}{
		{nil, "clone", ""},
		{[]string{"clone"}, "clone", audit.ByArguments},
		{[]string{"ptrace"}, "ptrace", audit.ByOtherFilter},
		{[]string{"@local-sockets"}, "socket", ""},
		{[]string{"@local-sockets", "@ip-sockets"}, "socket", audit.ByArguments},
	} {
		var got audit.Record
		withGrounds(seccomp.Policy{Allow: e.allow}, func(r audit.Record) { got = r })(audit.Record{Event: audit.Denied, Syscall: e.syscall})
		assert.Equal(t, "the ground for "+e.syscall, got.Ground, e.want)
	}
}
