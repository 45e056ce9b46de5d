//go:build e2e

package e2e

import (
	"testing"

	runtimeoptions "github.com/containerd/containerd/api/types/runtimeoptions/v1"
	"github.com/containerd/containerd/v2/pkg/cio"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

func TestStrict(t *testing.T) {
	b := newBed(t, nil)
	strict := harness.Profile("strict")
	b.Sh("touch ~/file; echo $HOME $(df -m /tmp | awk 'END { print $2 }') $(awk '/MemTotal/ { print $2 / 1024 }' /proc/meminfo)", strict).
		Prints(t, "/tmp 64 512")
	b.Sh("for folder in /var/tmp /dev/shm /home /run; do touch $folder/file 2>/dev/null && echo $folder; done; true", strict).Prints(t, "")
	answers(t, trySyscalls(b, []string{strict}, callTCPSocket, callUnixSock), "ENOSYS", "ok")
}

func TestStrictRunsNothingThatWasWritten(t *testing.T) {
	b := newBed(t, nil)
	for folder, flag := range map[string]string{"/tmp": "--env=A=1", "/scratch": "--tmpfs=/scratch:exec", "/data": "--volume=data:/data"} {
		b.Sh(writeAndRun, flag, "--env=DIR="+folder).Prints(t, "ran")
		b.Sh(writeAndRun, flag, "--env=DIR="+folder, harness.Profile("strict")).Fails(t, "program: Permission denied")
	}
}

func TestSingleProgram(t *testing.T) {
	b := newBed(t, nil)
	const script = "echo first; /usr/bin/guest allocate 1"
	b.Sh(script, harness.Profile("strict")).Prints(t, "first\nallocated")
	b.Sh(script, harness.Profile("single-program")).Fails(t, "first", "not implemented")
}

func TestAnnotationPicksOnlyAmongAllowedProfiles(t *testing.T) {
	b := newBed(t, files{configPath: "version = 1\ndefault_profile = \"strict\"\nallowed_profiles = [\"single-program\"]\n"})
	b.Sh("echo $HOME").Prints(t, "/tmp")
	b.Sh("echo picked", harness.Profile("single-program")).Prints(t, "picked")
	for _, name := range []string{"default", "no-such-profile", "../config"} {
		b.Sh("true", harness.Profile(name)).Fails(t, "bellglass refused", "profile:", "single-program")
	}
}

func TestContainerKeepsTheProfileThatItStartedWith(t *testing.T) {
	b := newBed(t, harness.DefaultProfile("default", "[limits]\nopen_files = 256"))
	id := b.Idle(t)
	assert.NoError(t, b.WriteFile("/etc/bellglass/profiles/custom.toml", "version = 1\nextends = \"default\"\n[limits]\nopen_files = 512\n"))
	b.Exec(id, "sh", "-c", "ulimit -Hn").Prints(t, "256")
	b.Sh("ulimit -Hn").Prints(t, "512")
}

func TestConfigIsFoundInOrder(t *testing.T) {
	configs := files{configPath: "not read"}
	for folder, limit := range map[string]string{"/etc/from-environment": "300", "/etc/from-options": "400"} {
		configs[folder+"/config.toml"] = "version = 1\ndefault_profile = \"marked\"\n"
		configs[folder+"/profiles/marked.toml"] = "version = 1\nextends = \"default\"\n[limits]\nopen_files = " + limit + "\n"
	}
	b := newBedWith(t, harness.Options{Files: configs, Env: []string{"BELLGLASS_CONFIG=/etc/from-environment/config.toml"}})
	b.CtrRun(busybox, "environment", "sh", "-c", "ulimit -Hn").Prints(t, "300")
	b.CtrRun("--runtime-config-path=/etc/from-options/config.toml", busybox, "options", "sh", "-c", "ulimit -Hn").Prints(t, "400")
	b.CtrRun("--runtime-config-path=/etc/missing.toml", busybox, "missing", "true").Fails(t, "/etc/missing.toml")
}

func TestFaultyConfigStopsTheCreate(t *testing.T) {
	b := newBed(t, harness.DefaultProfile("default", "[syscalls]\nallow = [\"ptrase\"]"))
	b.Sh("true").Fails(t, "custom.toml:4", "ptrase", "ptrace")

	assert.NoError(t, b.WriteFile(configPath, "version = 1\ndefault_profil = \"strict\"\n"))
	b.Sh("true").Fails(t, "config.toml:2", "default_profile")

	// As an editor on Windows saves it.
	assert.NoError(t, b.WriteFile(configPath, "\ufeffversion = 1\r\n\r\ndefault_profile = \"strict\"\r\n"))
	b.Sh("echo $HOME").Prints(t, "/tmp")

	b.Host(t, "chmod o+w "+configPath)
	b.Sh("true").Fails(t, configPath, "chmod")
}

func TestSettingsInTheRuntimeOptions(t *testing.T) {
	a := newAPI(t, newBed(t, nil))
	a.options = &runtimeoptions.Options{ConfigBody: []byte("version = 1\n[limits]\nopen_files = 200\n")}
	assert.Equal(t, "the limit", a.finish(t, a.create(t, a.container(t, "inline", "exit $(ulimit -Hn)"), cio.NullIO)), 200)
}
