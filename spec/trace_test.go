package spec_test

import (
	"strings"
	"testing"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/spec"
)

func TestProcessTrace(t *testing.T) {
	id := strings.Repeat("ab", 16)
	for _, e := range []struct{ env, args, want string }{
		{"00-" + id + "-0123456789abcdef-01", "sh", id},
		{" 00-" + strings.ToUpper(id) + "-0123456789ABCDEF-01\r", "sh", id},
		{"00-" + strings.Repeat("0", 32) + "-0123456789abcdef-01", "sh", ""},
		{"00-" + id + "-0000000000000000-01", "sh", ""},
		{"ff-" + id + "-0123456789abcdef-01", "sh", ""},
		{"call-17", "sh", "call-17"},
		{"a b", "sh", ""},
		{"\x1b[2J", "sh", ""},
		{strings.Repeat("a", 129), "sh", ""},
		{"outer", "/usr/bin/env A=b TRACEPARENT=inner sh", "inner"},
		{"outer", "env sh TRACEPARENT=inner", "outer"},
		{"outer", "echo TRACEPARENT=inner", "outer"},
	} {
		expect(t, e.env+" "+e.args, spec.ProcessTrace(&specs.Process{Env: []string{"TRACEPARENT=" + e.env}, Args: strings.Fields(e.args)}), e.want)
	}
}
