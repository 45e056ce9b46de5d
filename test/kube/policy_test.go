//go:build e2e

package kube

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/cluster"
)

// A verdict is a pod, and the rule that refuses it, if any.
type verdict struct {
	name, rule, annotations, spec string
}

func (v verdict) manifest() manifest {
	return manifest{Name: v.name, Annotations: v.annotations, Spec: v.spec}
}

func hostPath(path string) string { return "hostPath: {path: /var/lib/host/" + path + "}" }

func container(fields string) string {
	return "containers: [{name: a, image: busybox:1, " + fields + "}]"
}

// sharing is for the pods that write one host folder at once.
const sharing = ", io.bellglass.shared: 'true'"

const projectedToken = "projected: {sources: [{serviceAccountToken: {path: token}}]}"

// agreed are the pods of which the policy and the shim see the same fields.
var agreed = []verdict{
	{"plain", "", "", idle},
	{"host-network", "host-namespace", "", "hostNetwork: true\n" + idle},
	{"host-pid", "host-namespace", "", "hostPID: true\n" + idle},
	{"host-ipc", "host-namespace", "", "hostIPC: true\n" + idle},
	{"privileged", "privileged", "", container("securityContext: {privileged: true}")},
	{"privileged-init", "privileged", "", "initContainers: [{name: i, image: busybox:1, command: ['true'], securityContext: {privileged: true}}]\n" + idle},

	{"unknown-profile", "profile", profile("no-such"), idle},
	{"unlisted-profile", "profile", profile("single-program"), idle},
	{"oddly-spelt-profile", "", profile(" Small "), idle},
	{"unknown-annotation", "annotations", "io.bellglass.profil: small", idle},
	{"traced", "", "io.bellglass.trace: ' task/7:a=b '", idle},
	{"malformed-trace", "annotations", "io.bellglass.trace: 'two words'", idle},
	{"long-trace", "annotations", "io.bellglass.trace: " + strings.Repeat("x", 129), idle},
	{"no-egress", "", "io.bellglass.egress: none", idle},
	{"gvisor-annotation", "runsc", "dev.gvisor.flag.network: host", idle},

	{"host-path", "host-mount", "", mounting(hostPath("private"), "readOnly: true")},
	{"host-sub-path", "host-mount", "", mounting(hostPath("private"), "readOnly: true, subPath: sub")},
	{"common-read-only", "", "", mounting(hostPath("common"), "readOnly: true")},
	{"common-writable", "host-mount", "", mounting(hostPath("common"), "")},
	{"other-profiles-path", "host-mount", "", mounting(hostPath("work"), "")},
	{"inherited-path", "", profile("host-child") + sharing, mounting(hostPath("work/sub/"), "")},
	{"same-prefix", "host-mount", profile("host"), mounting(hostPath("workshop"), "")},
	{"parent-folder", "host-mount", profile("host"), mounting(hostPath(""), "readOnly: true")},
	{"sub-path-into-allowed", "", profile("host") + sharing, mounting(hostPath(""), "subPath: work/sub")},
	{"frozen-writable", "host-mount", profile("host"), mounting(hostPath("work/frozen"), "")},
	{"frozen-by-sub-path", "host-mount", profile("host"), mounting(hostPath("work"), "subPath: frozen")},
	{"over-frozen", "host-mount", profile("host"), mounting(hostPath("work"), "")},
	{"over-frozen-by-sub-path", "host-mount", profile("host"), mounting(hostPath(""), "subPath: work")},
	{"over-frozen-read-only", "", profile("host"), mounting(hostPath("work"), "readOnly: true")},
	{"unmounted-host-path", "", "", "volumes: [{name: v, " + hostPath("private") + "}]\n" + idle},

	{"projected-token", "mounts", "", mounting(projectedToken, "")},
	{"projected-sub-path", "mounts", "", mounting(projectedToken, "subPath: token")},
	{"kept-token", "", profile("tokens"), mounting(projectedToken, "")},
}

func TestPolicyAgreesWithShim(t *testing.T) {
	c, guarded := shared(t, enforced)
	open := c.Namespace(t)
	for _, v := range agreed {
		wantAdmission(t, guarded, v)
	}
	wantVerdictsOfShim(t, open, agreed)
}

// The shim's refusals mean something only if the same pods run without it.
func TestRefusedPodsRunUnderRunc(t *testing.T) {
	_, n := shared(t)
	var pods []manifest
	for _, v := range agreed {
		if v.rule != "" && v.annotations == "" {
			pods = append(pods, v.manifest().UnderRunc())
		}
	}
	n.Start(pods...)
	n.Shell("host-path-runc", "cat /v/file").Prints(t, "in private")
}

func TestNamespacesChooseProfiles(t *testing.T) {
	c, _ := shared(t)
	for name, verdicts := range map[string][]verdict{
		"fixed": {
			{"unasked", "", "", idle},
			{"loosened", "profile", profile("default"), idle},
		},
		"narrow-team": {
			{"listed", "", profile("tokens"), idle},
			{"listed-elsewhere", "profile", profile("small"), idle},
		},
	} {
		n := c.NamedNamespace(t, name)
		wantVerdictsOfShim(t, n, verdicts)
		if name == "fixed" {
			n.Shell("unasked", "ulimit -u").Prints(t, "32")
		}
		c.Kubectl("label", "namespace", name, "bellglass.io/enforce=true").OK(t)
		for _, v := range verdicts {
			v.name += "-again"
			wantAdmission(t, n, v)
		}
	}
}

func TestContainersShareTheirPodsProfile(t *testing.T) {
	_, n := shared(t)
	n.Start(manifest{Name: "pair", Annotations: profile("small"), Spec: "containers: [{name: a, image: busybox:1}, {name: b, image: busybox:1}]"})
	n.Kubectl("annotate", "--overwrite", "pod/pair", "io.bellglass.profile=default").OK(t)
	n.Kubectl("debug", "pair", "--image=busybox:1", "--profile=general", "--container=late").OK(t)
	n.AwaitEvent("pair", `the container asks for profile \"default\", but its pod runs under \"small\"`)
	n.Shell("pair/a", "ulimit -u").Prints(t, "32")
	n.Shell("pair/b", "ulimit -u").Prints(t, "32")
}

func TestShimRefusesWhatPolicyCannotSee(t *testing.T) {
	_, n := shared(t, enforced)
	wantVerdictsOfShim(t, n, []verdict{
		{"behind-claim", "host-mount", "", mounting(claim(n, "whole", hostPath("private")), "")},
		{"behind-claim-sub-path", "host-mount", "", mounting(claim(n, "part", hostPath("private/")), "subPath: sub")},
		{"behind-link", "host-mount", profile("host"), mounting(hostPath("work/link"), "")},
	})
}

func TestPolicyRefusesWhatShimCannotSee(t *testing.T) {
	c, guarded := shared(t, enforced)
	open := c.Namespace(t)
	for _, v := range []verdict{
		{"host-port", "network", "", container("ports: [{containerPort: 80, hostPort: 8080}]")},
		{"probe-elsewhere", "network", "", container("readinessProbe: {tcpSocket: {host: 127.0.0.1, port: 80}}")},
		{"user-namespace", "host-namespace", "", "hostUsers: false\n" + idle},
		{"flex-volume", "mounts", "", mounting("flexVolume: {driver: example/driver}", "")},
		{"inline-nfs", "mounts", "", mounting("nfs: {server: 127.0.0.1, path: /}", "")},
		{"inline-csi", "mounts", "", mounting("csi: {driver: example.test}", "")},
		{"own-resolver", "egress", "", "dnsPolicy: None\ndnsConfig: {nameservers: [127.0.0.1]}\n" + idle},
		{"resolver-as-option", "egress", "", `dnsConfig: {options: [{name: "x\nnameserver 127.0.0.1"}]}` + "\n" + idle},
		{"resolver-as-value", "egress", "", `dnsConfig: {options: [{name: x, value: "1\nnameserver\t127.0.0.1"}]}` + "\n" + idle},
		{"added-resolver", "egress", "", "dnsConfig: {nameservers: [127.0.0.1]}\n" + idle},
		{"block-device", "devices", "", "volumes: [{name: v, persistentVolumeClaim: {claimName: c}}]\n" + container("volumeDevices: [{name: v, devicePath: /dev/disk}]")},
	} {
		wantAdmission(t, guarded, v)
		v.rule = ""
		wantAdmission(t, open, v)
	}
}

func TestPolicyAdmitsOrdinaryVolumes(t *testing.T) {
	_, n := shared(t, enforced)
	// First, so that the policy is known to be at work.
	wantAdmission(t, n, verdict{"nfs", "mounts", "", mounting("nfs: {server: 127.0.0.1, path: /}", "")})
	for _, volume := range []string{
		"", "emptyDir: {}", "configMap: {name: c}", "secret: {secretName: s}", "downwardAPI: {}", "persistentVolumeClaim: {claimName: c}",
		"ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}",
		"fc: {wwids: [w]}", // testdata/values.yaml adds this type
	} {
		wantAdmission(t, n, verdict{"a", "", "", "dnsConfig: {options: [{name: ndots, value: '1'}]}\n" + mounting(volume, "")})
	}
}

func TestPolicyRequiresTheRuntimeClass(t *testing.T) {
	c, guarded := shared(t, enforced)
	open := c.Namespace(t)
	const template = "{metadata: {labels: {app: a}}, spec: {CLASS restartPolicy: %s, " + idle + "}}"
	always, never := fmt.Sprintf(template, "Always"), fmt.Sprintf(template, "Never")
	for _, object := range []string{
		"{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {CLASS " + idle + "}}",
		"{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {selector: {matchLabels: {app: a}}, template: " + always + "}}",
		"{apiVersion: batch/v1, kind: Job, metadata: {name: a}, spec: {template: " + never + "}}",
		"{apiVersion: batch/v1, kind: CronJob, metadata: {name: a}, spec: {schedule: '@daily', jobTemplate: {spec: {template: " + never + "}}}}",
	} {
		without, with := strings.Replace(object, "CLASS", "", 1), strings.Replace(object, "CLASS", "runtimeClassName: bellglass,", 1)
		c.Apply(guarded.Name, without, "--dry-run=server").Fails(t, "runtime-class:", "runtimeClassName: bellglass")
		c.Apply(guarded.Name, with, "--dry-run=server").OK(t)
		c.Apply(open.Name, without, "--dry-run=server").OK(t)
	}

	guarded.Start(manifest{Name: "app", Spec: idle})
	guarded.Kubectl("debug", "app", "--image=busybox:1", "--profile=sysadmin").Fails(t, "privileged:")
}

// wantAdmission retries, since the policy learns of a namespace's label late.
func wantAdmission(t *testing.T, n *cluster.Namespace, v verdict) {
	t.Helper()
	n.Eventually(func() error {
		err := n.Admit(v.manifest())
		if v.rule != "" && !strings.Contains(fmt.Sprint(err), "denied request: "+v.rule+": ") || v.rule == "" && err != nil {
			return fmt.Errorf("%s: want the rule %q from the policy, got: %v", v.name, v.rule, err)
		}
		return nil
	})
}

// wantVerdictsOfShim runs the pods, and finds each refusal where a user would.
func wantVerdictsOfShim(t *testing.T, n *cluster.Namespace, verdicts []verdict) {
	t.Helper()
	for batch := range slices.Chunk(verdicts, 7) {
		for _, v := range batch {
			n.Create(v.manifest())
		}
		for _, v := range batch {
			if v.rule == "" {
				n.Await(v.name, pod.Ready)
				continue
			}
			n.AwaitEvent(v.name, "bellglass refused")
			assert.Contains(t, n.Kubectl("describe", "pod", v.name).OK(t), "bellglass refused", "  "+v.rule+": ", "hint: ")
			// Else kubelet would keep trying.
			n.Kubectl("delete", "pod", v.name, "--wait=false").OK(t)
		}
	}
}
