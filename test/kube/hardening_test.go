//go:build e2e

package kube

import (
	"slices"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
)

func TestPlainPodIsHardened(t *testing.T) {
	_, n := shared(t)
	plain := manifest{Name: "plain", Spec: `
initContainers: [{name: init, image: busybox:1, command: [bellglass-probe]}]
containers: [{name: a, image: busybox:1}]`}
	greedy := manifest{Name: "greedy", Spec: `
containers:
- name: a
  image: busybox:1
  securityContext:
    runAsUser: 0
    allowPrivilegeEscalation: true
    readOnlyRootFilesystem: false
    seccompProfile: {type: Unconfined}
    capabilities: {add: [SYS_ADMIN, NET_RAW]}`}
	n.Start(plain, greedy, greedy.UnderRunc())

	n.Shell("plain", "bellglass-probe").OK(t)
	n.Shell("greedy", "bellglass-probe").OK(t)
	n.Shell("greedy-runc", "bellglass-probe").Exits(t, 1)
	n.Shell("plain", "hostname; whoami; guest work").Prints(t, "plain\nsandbox\nworked")
}

func TestPauseIsHardened(t *testing.T) {
	_, n := shared(t)
	root := manifest{Name: "root", Spec: "shareProcessNamespace: true\nsecurityContext: {runAsUser: 0}\n" + idle}
	n.Start(root, root.UnderRunc())

	const status = "cat /proc/1/cmdline /proc/1/status"
	assert.Contains(t, n.Shell("root", status).OK(t), "/pause", "Uid:\t1001\t1001", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2")
	assert.Contains(t, n.Shell("root-runc", status).OK(t), "/pause", "Uid:\t0\t0", "CapBnd:\t00000000a80425fb")
}

func TestContainersShareOneSandbox(t *testing.T) {
	c, n := shared(t)
	pair := n.Start(manifest{Name: "pair", Spec: `
containers:
- {name: a, image: busybox:1, command: [sh, -c, "echo from a >/tmp/index.html; exec httpd -f -p 8080 -h /tmp"]}
- {name: b, image: busybox:1}`})

	n.Eventually(func() error { return n.Shell("pair/b", "wget -qO- localhost:8080 | grep 'from a'").Failure() })
	n.Shell("pair/a", "echo shared >/dev/shm/file; pidof httpd").Prints(t, "1")
	n.Shell("pair/b", "cat /dev/shm/file; ls /tmp; ! pidof httpd").Prints(t, "shared")

	var shims, sandboxes int
	for _, p := range processesOf(t, c, pair) {
		if strings.HasSuffix(p.Args[0], "containerd-shim-bellglass-v1") {
			shims++
		}
		if slices.Contains(p.Args, "boot") {
			sandboxes++
		}
	}
	if shims != 1 || sandboxes != 1 {
		t.Errorf("the pod has %d shims and %d sandboxes, want one of each", shims, sandboxes)
	}
}
