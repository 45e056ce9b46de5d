package profiles

import (
	"fmt"
	"strings"

	"github.com/bellglass/bellglass/internal/fault"
	"github.com/bellglass/bellglass/internal/safetext"
)

// NotAllowedError reports that an annotation asked for a profile that it may
// not pick. It does not say whether that profile exists.
type NotAllowedError struct {
	Name    string
	Allowed []string
}

func (e *NotAllowedError) Error() string {
	return safetext.Line(fmt.Sprintf("profile %s may not be picked here; allowed: %s", fault.Quote(e.Name), strings.Join(e.Allowed, ", ")))
}
