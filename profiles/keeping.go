package profiles

import (
	"fmt"

	"github.com/bellglass/bellglass/internal/tomltext"
)

// keepingKey counts in Selection.Settings alone, since it names folders whose
// content the shim loads as a sandbox's memory.
const keepingKey = "keeping"

// Keeping says where a kept sandbox's processes are saved, and where they come from.
type Keeping struct {
	// Suspension is the sandbox's own folder. An image in it is what a create restores.
	Suspension string
	// SuspendsIdle has the idle timeout suspend the sandbox, and not end it.
	SuspendsIdle bool
	// From is the image in a snapshot, for a sandbox that has none of its own.
	From string
}

// Before returns settings with k added.
func (k Keeping) Before(settings []byte) []byte {
	var text []byte
	if k.Suspension != "" {
		text = fmt.Appendf(text, "%s.suspension = %s\n%[1]s.suspends_idle = %[3]t\n", keepingKey, tomltext.Quote(k.Suspension), k.SuspendsIdle)
	}
	if k.From != "" {
		text = fmt.Appendf(text, "%s.from = %s\n", keepingKey, tomltext.Quote(k.From))
	}
	return append(text, settings...)
}

// takeKeeping removes keepingKey.
func takeKeeping(settings value) (k Keeping, err error) {
	given, found := settings.lookup(keepingKey)
	if !found {
		return k, nil
	}
	table, _ := settings.raw.(map[string]any)
	delete(table, given.key)
	err = keys{"suspension": absolutePath(&k.Suspension), "suspends_idle": boolean(&k.SuspendsIdle), "from": absolutePath(&k.From)}.table(given)
	return k, err
}
