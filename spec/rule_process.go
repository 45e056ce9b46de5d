package spec

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/internal/units"
	"github.com/bellglass/bellglass/internal/wire"
)

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// commandSize counts as the kernel does: each string, its NUL and a pointer.
func commandSize(p *specs.Process) (size int) {
	for _, text := range slices.Concat(p.Args, p.Env) {
		size += len(text) + 1 + 8
	}
	return size
}

func copyProcess(h *hardening) {
	asked := h.copyCommand(h.in.Process, h.out.Process, h.result)
	h.result.NoNotice = wantsNoNotice(h.in.Process)
	if h.result.Role == Pause {
		return
	}
	if text := environment(h.in.Process.Env).get(wire.EnvIdleTimeout); text != "" {
		h.result.IdleTimeout = h.parseTimeout(wire.EnvIdleTimeout, text)
	}
	h.result.Timeout = h.Profile.Limits.Timeout
	if asked > 0 && (h.result.Timeout == 0 || asked < h.result.Timeout) {
		h.result.Timeout = asked
	}
	if h.result.Timeout > 0 {
		h.changed(wire.RuleLimits, "limited the run to %s", h.result.Timeout)
	}
}

func wantsNoNotice(p *specs.Process) bool { return environment(p.Env).get(wire.EnvNoNotice) != "" }

// copyCommand copies what to run, and returns the timeout that it asks for.
// out.User must be set.
func (v *verdict) copyCommand(in, out *specs.Process, container *Result) time.Duration {
	if len(in.Args) == 0 {
		v.refuse(wire.RuleProcess, "there is no command to run", "give one")
	}
	if size := commandSize(in); size > wire.MaxCommand {
		v.refuse(wire.RuleProcess, fmt.Sprintf("the arguments and the environment take %d bytes; the limit is %s", size, units.Size(wire.MaxCommand)),
			"pass large inputs as files or on stdin")
		return 0
	}
	out.Args, out.Terminal, out.ConsoleSize = slices.Clone(in.Args), in.Terminal, clone(in.ConsoleSize)
	out.Cwd = path.Join("/", in.Cwd)

	var env environment
	var timeout time.Duration
	for _, entry := range in.Env {
		switch name, value, ok := strings.Cut(entry, "="); {
		case !ok || name == "" || name == wire.EnvIdleTimeout || name == wire.EnvNoNotice || name == wire.EnvKeepBackground:
		case name == wire.EnvTimeout:
			timeout = v.parseTimeout(name, value)
		default:
			env = append(env, entry)
		}
	}
	v.makeHabitable(&env, out.User, container)
	container.Egress.prepare(&env)
	out.Env = env
	return timeout
}

func (v *verdict) parseTimeout(name, text string) time.Duration {
	timeout, err := units.ParseDuration(text)
	if err != nil || timeout <= 0 {
		// Without the value: a refusal is logged, and the environment never is.
		v.refuse(wire.RuleLimits, name+" is not a time above zero", "write it like 30s or 5m")
	}
	return timeout
}

// makeHabitable sets what ordinary tools need from a user that the image did
// not plan for. The caller's own values stay, unless HOME would be read-only.
func (v *verdict) makeHabitable(env *environment, user specs.User, container *Result) {
	home := env.get("HOME")
	// The home folder is private to the container's user.
	stranger := user.UID != container.Spec.Process.User.UID
	if !container.isWritable(home) || stranger && path.Clean(home) == container.home {
		if home = container.home; stranger {
			home = "/tmp"
		}
		env.set("HOME", home)
		v.changed(wire.RuleUser, "set HOME to %s", container.shown(home))
	}
	local := path.Join(home, ".local")
	// git commit needs an address; npm -g needs a prefix that it can write.
	env.setDefault("EMAIL", sandboxName+"@localhost")
	if !container.ownNpmPrefix {
		env.setDefault("NPM_CONFIG_PREFIX", local)
	}
	if container.lacksBytecode && !stranger {
		env.setDefault("PYTHONPYCACHEPREFIX", pycache)
	}
	env.setDefault("PATH", defaultPath)
	// Last, so that nothing the workload installs hides a program of the image.
	if search := env.get("PATH"); !slices.Contains(strings.Split(search, ":"), local+"/bin") {
		env.set("PATH", search+":"+local+"/bin")
	}
}

// environment holds NAME=VALUE entries. The last of a name counts.
type environment []string

func (e environment) get(name string) string {
	for _, entry := range slices.Backward(e) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

func (e *environment) set(name, value string) {
	*e = append(slices.DeleteFunc(*e, func(entry string) bool { return strings.HasPrefix(entry, name+"=") }), name+"="+value)
}

func (e *environment) setDefault(name, value string) {
	if e.get(name) == "" {
		e.set(name, value)
	}
}
