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
	strict := profile("strict")
	b.sh("touch ~/file; echo $HOME $(df -m /tmp | awk 'END { print $2 }') $(awk '/MemTotal/ { print $2 / 1024 }' /proc/meminfo)", strict).
		Prints(t, "/tmp 64 512")
	b.sh("for folder in /var/tmp /dev/shm /home /run; do touch $folder/file 2>/dev/null && echo $folder; done; true", strict).Prints(t, "")
	answers(t, b.syscalls([]string{strict}, callTCPSocket, callUnixSock), "ENOSYS", "ok")
}

func TestStrictRunsNothingThatWasWritten(t *testing.T) {
	b := newBed(t, nil)
	for folder, flag := range map[string]string{"/tmp": "--env=A=1", "/scratch": "--tmpfs=/scratch:exec", "/data": "--volume=data:/data"} {
		b.sh(writeAndRun, flag, "--env=DIR="+folder).Prints(t, "ran")
		b.sh(writeAndRun, flag, "--env=DIR="+folder, profile("strict")).Fails(t, "program: Permission denied")
	}
}

func TestSingleProgram(t *testing.T) {
	b := newBed(t, nil)
	const script = "echo first; /usr/bin/guest allocate 1"
	b.sh(script, profile("strict")).Prints(t, "first\nallocated")
	b.sh(script, profile("single-program")).Fails(t, "first", "not implemented")
}

func TestAnnotationPicksOnlyAmongAllowedProfiles(t *testing.T) {
	b := newBed(t, files{configPath: "version = 1\ndefault_profile = \"strict\"\nallowed_profiles = [\"single-program\"]\n"})
	b.sh("echo $HOME").Prints(t, "/tmp")
	b.sh("echo picked", profile("single-program")).Prints(t, "picked")
	for _, name := range []string{"default", "no-such-profile", "../config"} {
		b.sh("true", profile(name)).Fails(t, "bellglass refused", "profile:", "single-program")
	}
}

func TestContainerKeepsTheProfileThatItStartedWith(t *testing.T) {
	b := newBed(t, defaultProfile("default", "[limits]\nopen_files = 256"))
	id := b.idle(t)
	assert.NoError(t, b.WriteFile("/etc/bellglass/profiles/custom.toml", "version = 1\nextends = \"default\"\n[limits]\nopen_files = 512\n"))
	b.exec(id, "sh", "-c", "ulimit -Hn").Prints(t, "256")
	b.sh("ulimit -Hn").Prints(t, "512")
}

func TestConfigIsFoundInOrder(t *testing.T) {
	configs := files{configPath: "not read"}
	for folder, limit := range map[string]string{"/etc/from-environment": "300", "/etc/from-options": "400"} {
		configs[folder+"/config.toml"] = "version = 1\ndefault_profile = \"marked\"\n"
		configs[folder+"/profiles/marked.toml"] = "version = 1\nextends = \"default\"\n[limits]\nopen_files = " + limit + "\n"
	}
	b := newBedWith(t, harness.Options{Files: configs, Env: []string{"BELLGLASS_CONFIG=/etc/from-environment/config.toml"}})
	b.ctrRun(busybox, "environment", "sh", "-c", "ulimit -Hn").Prints(t, "300")
	b.ctrRun("--runtime-config-path=/etc/from-options/config.toml", busybox, "options", "sh", "-c", "ulimit -Hn").Prints(t, "400")
	b.ctrRun("--runtime-config-path=/etc/missing.toml", busybox, "missing", "true").Fails(t, "/etc/missing.toml")
}

func TestFaultyConfigStopsTheCreate(t *testing.T) {
	b := newBed(t, defaultProfile("default", "[syscalls]\nallow = [\"ptrase\"]"))
	b.sh("true").Fails(t, "custom.toml:4", "ptrase", "ptrace")

	assert.NoError(t, b.WriteFile(configPath, "version = 1\ndefault_profil = \"strict\"\n"))
	b.sh("true").Fails(t, "config.toml:2", "default_profile")

	// As an editor on Windows saves it.
	assert.NoError(t, b.WriteFile(configPath, "\ufeffversion = 1\r\n\r\ndefault_profile = \"strict\"\r\n"))
	b.sh("echo $HOME").Prints(t, "/tmp")

	b.host(t, "chmod o+w "+configPath)
	b.sh("true").Fails(t, configPath, "chmod")
}

func TestSettingsInTheRuntimeOptions(t *testing.T) {
	a := newBed(t, nil).api(t)
	a.options = &runtimeoptions.Options{ConfigBody: []byte("version = 1\n[limits]\nopen_files = 200\n")}
	assert.Equal(t, "the limit", a.finish(t, a.create(t, a.container(t, "inline", "exit $(ulimit -Hn)"), cio.NullIO)), 200)
}
