//go:build cgo

package syscallname

import (
	"testing"

	libseccomp "github.com/seccomp/libseccomp-golang"

	"github.com/bellglass/bellglass/seccomp"
)

func TestNamesAreLibseccomps(t *testing.T) {
	compared := 0
	for number := range uint64(1024) {
		// An older libseccomp lacks the newest calls.
		if want, err := libseccomp.ScmpSyscall(number).GetName(); err == nil {
			if compared++; Of(number) != want {
				t.Errorf("%d is %q, want %q", number, Of(number), want)
			}
		}
		if Known(number) && !seccomp.NativeArch().Has(Of(number)) {
			t.Errorf("no profile can name %s", Of(number))
		}
	}
	if compared < 300 {
		t.Errorf("compared only %d names", compared)
	}
	if got := Of(1 << 40); got != "1099511627776" {
		t.Errorf("a number with no name reads %q", got)
	}
}
