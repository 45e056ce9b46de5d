package invariants

import (
	"fmt"
	"path/filepath"

	"github.com/opencontainers/runc/libcontainer/configs"
	"github.com/opencontainers/runc/libcontainer/specconv"
	"github.com/opencontainers/runtime-spec/specs-go"
)

var invariants = []struct {
	name  string
	check func(*reading)
}{
	{"root-filesystem", checkRoot},
	{"user", checkUser},
	{"privileges", checkPrivileges},
	{"seccomp", checkSeccomp},
	{"namespaces", checkNamespaces},
	{"devices", checkDevices},
	{"mounts", checkMounts},
	{"scratch", checkScratch},
	{"layers", checkLayers},
	{"limits", checkLimits},
	{"hooks", checkHooks},
	{"annotations", checkAnnotations},
}

// reading is a spec as runc understands it.
type reading struct {
	Context
	runc *configs.Config
	// spec supplies the process and the annotations, which specconv leaves to
	// runc's command.
	spec       *specs.Spec
	invariant  string // the one being checked
	violations []Violation
}

// Check returns every invariant that a hardened spec breaks. A spec that runc
// cannot read breaks the invariant "readable".
func Check(hardened *specs.Spec, context Context) []Violation {
	if hardened == nil || hardened.Process == nil || hardened.Linux == nil || hardened.Root == nil {
		return []Violation{{"readable", "the process, root or linux section is missing"}}
	}
	// runc would resolve a relative root against its working folder, the bundle.
	anchored, root := *hardened, *hardened.Root
	if !filepath.IsAbs(root.Path) {
		root.Path = filepath.Join(context.Bundle, root.Path)
	}
	anchored.Root = &root
	config, err := specconv.CreateLibcontainerConfig(&specconv.CreateOpts{CgroupName: "sandbox", Spec: &anchored})
	if err != nil {
		return []Violation{{"readable", err.Error()}}
	}
	r := &reading{Context: context, runc: config, spec: hardened}
	for _, invariant := range invariants {
		r.invariant = invariant.name
		invariant.check(r)
	}
	return r.violations
}

// require records a violation, described by the rest, unless holds is true.
func (r *reading) require(holds bool, format string, args ...any) bool {
	if !holds {
		r.violations = append(r.violations, Violation{r.invariant, fmt.Sprintf(format, args...)})
	}
	return holds
}
