//go:build e2e

package install

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/cluster"
	"github.com/bellglass/bellglass/test/harness"
)

const installedShim = "/usr/local/bin/" + shimName

// expectLiveHandler asks the running containerd, as kubelet would.
func (m *machine) expectLiveHandler(want bool) {
	m.t.Helper()
	conn, err := grpc.NewClient("unix:"+m.Path(harness.Address), grpc.WithTransportCredentials(insecure.NewCredentials()))
	assert.NoError(m.t, err)
	defer func() { _ = conn.Close() }()
	status, err := cri.NewRuntimeServiceClient(conn).Status(m.t.Context(), &cri.StatusRequest{Verbose: true})
	var config struct {
		Containerd struct{ Runtimes map[string]struct{} }
	}
	err = errors.Join(err, json.Unmarshal([]byte(status.GetInfo()["config"]), &config))
	handlers := slices.Sorted(maps.Keys(config.Containerd.Runtimes))
	if got := strings.Join(handlers, " "); err != nil || got != map[bool]string{true: "bellglass runc", false: "runc"}[want] {
		m.t.Fatalf("containerd's handlers are %q (%v); want bellglass: %t", got, err, want)
	}
}

func TestRestartsOnlyWhenNeeded(t *testing.T) {
	t.Parallel()
	m, c := runningMachine(t, cluster.Options{})
	before := m.snapshot()

	// As after a crash between the write and the restart.
	assert.Contains(t, m.Run(cli, "install", "--from", download, "--no-restart").OK(t), "note: restart containerd")
	m.expectLiveHandler(false)
	m.install("--check", "--require-handler").OK(t)
	m.expectLiveHandler(true)

	pid := c.ContainerdPID()
	m.install("--allow-mount", "/var/lib/download").OK(t)
	if c.ContainerdPID() != pid {
		t.Error("containerd was restarted though its config was the same")
	}
	m.uninstall().OK(t)
	m.expectLiveHandler(false)
	m.expectSnapshot(before, "after uninstall")
}

func TestFailuresAreUndone(t *testing.T) {
	t.Parallel()
	m, c := runningMachine(t, cluster.Options{})
	before, pid := m.snapshot(), c.ContainerdPID()

	m.Host(t, "cd $0 && mv runsc runsc.good && cp /bin/false runsc", download)
	m.install("--check").Fails(t, "a sandbox does not start", "every change was undone")
	m.Host(t, "cd $0 && mv runsc.good runsc", download)
	// The probe tells a sandbox from a plain container.
	m.Host(t, "cd $0 && mv $1 shim.good && cp $2 $1", download, shimName, harness.Tool("bin/containerd-shim-runc-v2"))
	m.install("--check").Fails(t, "BROKEN", "every change was undone")
	m.Host(t, "cd $0 && mv shim.good $1", download, shimName)
	m.expectSnapshot(before, "after failed checks")
	m.Ctr("-n", "default", "containers", "list", "--quiet").Prints(t, "")
	if c.ContainerdPID() != pid {
		t.Error("containerd was restarted though no sandbox worked")
	}

	for _, failure := range []struct {
		says  string
		flags []string
	}{
		{"no such unit", []string{"--restart-command", "if grep -q runtimes.bellglass " + mainConfig + "; then echo no such unit; exit 5; fi; " + cluster.RestartCommand}},
		// This containerd cannot start until the config has been put back.
		{"did not come back", []string{"--restart-timeout", "10s", "--restart-command", "sed -i 's/runtime_path/= broken/' " + mainConfig + "; " + cluster.RestartCommand}},
		{"has no handler", []string{"--containerd-config", "/etc/elsewhere/unused.toml"}},
		{"interrupt", []string{"--restart-command", "if grep -q runtimes.bellglass " + mainConfig + "; then kill -INT $PPID; exec sleep 60; fi; " + cluster.RestartCommand}},
	} {
		m.install(failure.flags...).Fails(t, failure.says, "every change was undone")
		m.expectSnapshot(before, "after "+failure.says)
		m.expectLiveHandler(false)
	}
}

func TestSandboxOutlivesUpgradeAndUninstall(t *testing.T) {
	t.Parallel()
	m, _ := runningMachine(t, cluster.Options{})
	before := m.snapshot()
	m.install().OK(t)
	old := m.Host(t, "readlink "+installedShim)
	m.Ctr("run", "-d", "--runtime", installedShim, harness.BusyboxImage, "old", "sleep", "999").OK(t)
	stillWorks := func(id string) {
		m.Ctr("task", "exec", "--exec-id", id, "old", "id", "-u").Prints(t, "1001")
	}

	m.Host(t, "echo next >>$0/$1", download, shimName)
	assert.Contains(t, m.install().OK(t), "stays while sandboxes run on it")
	if m.Host(t, "readlink "+installedShim) == old {
		t.Error("the link still leads to the old release")
	}
	stillWorks("upgraded")
	assert.Contains(t, m.uninstall().OK(t), "stays while sandboxes run on it")
	stillWorks("uninstalled")

	m.Ctr("task", "rm", "--force", "old").OK(t)
	harness.Eventually(t, func() error { return m.Run("sh", "-c", cli+" uninstall && ! test -e "+old).Failure() })
	m.expectSnapshot(before, "after the last sandbox has ended")
}

func TestNerdctlDefault(t *testing.T) {
	t.Parallel()
	// The real nerdctl must come after the wrapper on PATH.
	m, _ := runningMachine(t, cluster.Options{ContainerdDir: prefix + "/sbin"})
	m.flags = append(m.flags, "--prefix", prefix)
	uid := func(flags string) harness.Result {
		return m.Run("sh", "-c", "nerdctl run --rm --net none "+flags+" "+harness.BusyboxImage+" id -u")
	}
	uid("").Prints(t, "0")
	m.install("--default").OK(t)
	uid("").Prints(t, "1001")
	uid("--runtime "+harness.Runc).Prints(t, "0")
	m.uninstall().OK(t)
	uid("").Prints(t, "0")
}
