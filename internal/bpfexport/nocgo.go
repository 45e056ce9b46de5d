//go:build !cgo

package bpfexport

import (
	"errors"

	specs "github.com/opencontainers/runtime-spec/specs-go"
)

// Compile fails: libseccomp needs cgo.
func Compile(*specs.LinuxSeccomp, Format) (program []byte, unknown []string, err error) {
	return nil, nil, errors.New("this build of bellglass has no libseccomp (hint: use --format json or text, or build with CGO_ENABLED=1 and libseccomp-dev)")
}
