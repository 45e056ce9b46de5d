//go:build e2e

// Package vm holds the tests that need cgroup v2 and systemd. They change the
// machine freely, and so run only in the one that test/vm/boot starts.
package vm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

const (
	busybox        = harness.BusyboxImage
	busyboxArchive = "/var/tmp/busybox.tar"
	pauseArchive   = "/var/tmp/pause.tar"
	namespace      = "k8s.io"
	mebibyte       = 1 << 20
	// patience allows for an emulated processor.
	patience = time.Minute
)

const containerdConfig = `version = 3
[plugins.'io.containerd.cri.v1.images'.pinned_images]
sandbox = '` + harness.PauseImage + `'
[plugins.'io.containerd.cri.v1.runtime'.cni]
bin_dirs = ['/usr/lib/cni']
` + timeouts

// containerd's own are for a real processor.
const timeouts = `[timeouts]
'io.containerd.timeout.shim.cleanup' = '2m'
'io.containerd.timeout.shim.load' = '2m'
'io.containerd.timeout.shim.shutdown' = '2m'
'io.containerd.timeout.task.state' = '2m'
`

const podNetwork = `{"cniVersion": "1.0.0", "name": "pods",
"plugins": [{"type": "ptp", "ipam": {"type": "host-local", "subnet": "198.18.1.0/24"}}]}`

// With swap at hand, a memory limit holds only if it covers swap too. The
// installer restarts containerd through its unit.
const setup = `
mkdir -p /etc/containerd /etc/cni/net.d
printf %s "$0" >/etc/containerd/config.toml
printf %s "$1" >/etc/cni/net.d/pods.conflist
fallocate -l 512M /swap && chmod 600 /swap && mkswap /swap && swapon /swap
bellglass install --from /usr/local/bin --require-handler
for archive in "$2" "$3"; do ctr -n k8s.io images import --local "$archive"; done
`

func TestMain(m *testing.M) {
	fmt.Println("the machine is up")
	start := time.Now()
	if err := prepare(); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	fmt.Printf("bellglass is installed (%.0fs)\n", time.Since(start).Seconds())
	m.Run()
}

func prepare() error {
	if name, _ := os.Hostname(); name != "testvm" {
		return errors.New("these tests run only in their virtual machine: use `sudo make test-vm`")
	}
	for path, image := range map[string]harness.Image{busyboxArchive: harness.Busybox(), pauseArchive: harness.Pause()} {
		archive, err := os.Create(path)
		if err != nil {
			return err
		}
		if err := errors.Join(harness.WriteArchive(archive, image), archive.Close()); err != nil {
			return err
		}
	}
	return sh(setup, containerdConfig, podNetwork, busyboxArchive, pauseArchive).Failure()
}

func run(args ...string) harness.Result {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, 10*time.Second
	err := cmd.Run()
	r := harness.Result{Args: args, Stdout: stdout.String(), Stderr: stderr.String(), Status: cmd.ProcessState.ExitCode()}
	if r.Status < 0 {
		r.Err = err
	}
	return r
}

func sh(script string, args ...string) harness.Result {
	return run(append([]string{"sh", "-ec", script}, args...)...)
}

func eventually(t *testing.T, condition func() error) {
	t.Helper()
	assert.NoError(t, harness.Await(patience, condition))
}
