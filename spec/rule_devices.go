package spec

import (
	"fmt"

	"github.com/bellglass/bellglass/internal/wire"
)

// refuseDevices keeps host devices out. The device cgroup rules that engines
// add by default name only devices that gVisor emulates, and are dropped.
func refuseDevices(h *hardening) {
	hint := h.engine.hint("drop --device, --gpus and --privileged", "remove volumeDevices, device resources and privileged")
	switch devices := h.in.Linux.Devices; len(devices) {
	case 0:
	case 1:
		h.refuse(wire.RuleDevices, "the host device "+devices[0].Path+" was requested", hint)
	default:
		h.refuse(wire.RuleDevices, fmt.Sprintf("%d host devices were requested, starting with %s", len(devices), devices[0].Path), hint)
	}
	resources := h.in.Linux.Resources
	if resources == nil {
		return
	}
	for _, rule := range resources.Devices {
		if rule.Allow && (rule.Type == "" || rule.Type == "a") {
			h.refuse(wire.RuleDevices, "access to all host devices was requested", hint)
			return
		}
	}
	h.dropped(wire.RuleDevices, field{"the device cgroup rules", resources.Devices})
}
