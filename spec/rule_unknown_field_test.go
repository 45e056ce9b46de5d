package spec_test

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/bellglass/bellglass/profiles"
)

// Every field of runtime-spec must stand in one of these lists, by its path in
// config.json. A path covers all the fields below it. The tests hold Harden to
// the last two lists.
var (
	// judgedFields are read by a rule, which decides what the output gets.
	judgedFields = strings.Fields(`
		ociVersion hostname annotations root.path root.readonly
		process.terminal process.consoleSize.height process.consoleSize.width process.args process.env process.cwd
		process.user.uid process.user.gid process.user.umask process.user.additionalGids
		process.capabilities.bounding process.capabilities.effective process.capabilities.inheritable
		process.capabilities.permitted process.capabilities.ambient process.noNewPrivileges process.oomScoreAdj
		process.rlimits.type process.rlimits.hard process.rlimits.soft
		mounts.destination mounts.type mounts.source mounts.options mounts.uidMappings mounts.gidMappings
		hooks.prestart hooks.createRuntime hooks.createContainer hooks.startContainer hooks.poststart hooks.poststop
		linux.cgroupsPath linux.namespaces.type linux.namespaces.path linux.rootfsPropagation
		linux.seccomp.defaultAction linux.seccomp.defaultErrnoRet linux.seccomp.architectures linux.seccomp.syscalls
		linux.resources.devices linux.resources.pids.limit linux.resources.memory.limit linux.resources.memory.swap
		linux.resources.cpu.shares linux.resources.cpu.quota linux.resources.cpu.period
		linux.resources.cpu.cpus linux.resources.cpu.mems`)

	// droppedFields never reach the output.
	droppedFields = strings.Fields(`
		domainname process.user.username process.commandLine process.apparmorProfile process.selinuxLabel
		process.scheduler process.ioPriority process.execCPUAffinity
		linux.sysctl linux.maskedPaths linux.readonlyPaths linux.mountLabel linux.intelRdt linux.memoryPolicy
		linux.personality linux.timeOffsets linux.seccomp.flags linux.seccomp.listenerPath linux.seccomp.listenerMetadata
		linux.resources.memory.reservation linux.resources.memory.kernel linux.resources.memory.kernelTCP
		linux.resources.memory.swappiness linux.resources.memory.disableOOMKiller linux.resources.memory.useHierarchy
		linux.resources.memory.checkBeforeUpdate
		linux.resources.cpu.burst linux.resources.cpu.realtimeRuntime linux.resources.cpu.realtimePeriod linux.resources.cpu.idle
		linux.resources.blockIO linux.resources.hugepageLimits linux.resources.network linux.resources.rdma linux.resources.unified`)

	// refusedFields stop the container.
	refusedFields = strings.Fields(`
		solaris windows vm zos freebsd linux.uidMappings linux.gidMappings linux.devices linux.netDevices`)
)

func jsonName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name
}

func TestEveryFieldIsClassified(t *testing.T) {
	pending := slices.Concat(judgedFields, droppedFields, refusedFields)
	var walk func(path string, kind reflect.Type)
	walk = func(path string, kind reflect.Type) {
		if i := slices.Index(pending, path); i >= 0 {
			pending = slices.Delete(pending, i, i+1)
			return
		}
		for kind.Kind() == reflect.Pointer || kind.Kind() == reflect.Slice {
			kind = kind.Elem()
		}
		if kind.Kind() != reflect.Struct {
			t.Errorf("runtime-spec has the field %s: give it a rule, and list it here", path)
			return
		}
		for field := range kind.Fields() {
			walk(strings.TrimPrefix(path+"."+jsonName(field), "."), field.Type)
		}
	}
	walk("", reflect.TypeFor[specs.Spec]())
	expect(t, "listed twice, or no longer in runtime-spec", pending, []string{})

	// A kept hook is copied whole, so a new field of it would pass unjudged.
	expect(t, "fields of a hook", reflect.TypeFor[specs.Hook]().NumField(), len(strings.Fields("path args env timeout")))
}

// fieldAt finds a field by its path, making the structs on the way.
func fieldAt(s *specs.Spec, path string) reflect.Value {
	value := reflect.ValueOf(s)
	for name := range strings.SplitSeq(path, ".") {
		if value.Kind() == reflect.Pointer {
			if value.IsNil() {
				value.Set(reflect.New(value.Type().Elem()))
			}
			value = value.Elem()
		}
		for field, fieldValue := range value.Fields() {
			if jsonName(field) == name {
				value = fieldValue
				break
			}
		}
	}
	return value
}

// fill sets a value, and all inside it, to something other than zero.
func fill(value reflect.Value) {
	switch kind := value.Type(); kind.Kind() {
	case reflect.Pointer:
		value.Set(reflect.New(kind.Elem()))
		fill(value.Elem())
	case reflect.Slice:
		value.Set(reflect.MakeSlice(kind, 1, 1))
		fill(value.Index(0))
	case reflect.Map:
		value.Set(reflect.MakeMap(kind))
		value.SetMapIndex(reflect.ValueOf("x").Convert(kind.Key()), reflect.Zero(kind.Elem()))
	case reflect.Struct:
		for _, field := range value.Fields() {
			fill(field)
		}
	case reflect.String:
		value.SetString("x")
	case reflect.Bool:
		value.SetBool(true)
	case reflect.Interface:
	default:
		value.Set(reflect.ValueOf(1).Convert(kind))
	}
}

func TestDroppedFieldsChangeNothing(t *testing.T) {
	want := newContainer(t, nerdctl, profiles.Default).mustHarden(t).Spec
	for _, path := range droppedFields {
		c := newContainer(t, nerdctl, profiles.Default)
		fill(fieldAt(c.Spec, path))
		got := c.mustHarden(t).Spec
		expect(t, path, encode(t, got), encode(t, want))
		if !fieldAt(got, path).IsZero() {
			t.Errorf("%s reached the output", path)
		}
	}
}

func TestRefusedFieldsAreRefused(t *testing.T) {
	for _, path := range refusedFields {
		c := newContainer(t, ctr, profiles.Default)
		fill(fieldAt(c.Spec, path))
		if _, refusal := c.harden(t); refusal == nil {
			t.Errorf("%s was not refused", path)
		}
	}
}

// FuzzHarden feeds Harden whatever decodes as a spec.
func FuzzHarden(f *testing.F) {
	for i, from := range engines {
		s := readSpec(f, from)
		s.Linux.Seccomp = nil // most of the bytes, and little of the logic
		f.Add(uint8(i), []byte(encode(f, s)))
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		c := newContainer(t, engines[int(which)%len(engines)], profiles.Strict)
		c.Spec = nil
		if json.Unmarshal(data, &c.Spec) == nil {
			_, _ = c.harden(t)
		}
	})
}
