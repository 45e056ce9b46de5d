//go:build e2e

package kube

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/bellglass/bellglass/test/cluster"
)

type usage struct {
	CPU    struct{ UsageCoreNanoSeconds float64 }
	Memory struct{ WorkingSetBytes float64 }
}

// summary is what kubelet tells the metrics server.
type summary struct {
	Pods []struct {
		usage
		PodRef     struct{ UID string }
		Containers []struct {
			usage
			Name string
		}
	}
}

func TestStats(t *testing.T) {
	c, n := shared(t)
	pair := n.Start(manifest{Name: "pair", Spec: "containers: [{name: busy, image: busybox:1}, {name: idle, image: busybox:1}]"})
	// gVisor counts only processes that live, and the children that they have waited for.
	n.Shell("pair/busy", "(ulimit -t 2; guest spin 600; sleep 600) >/dev/null 2>&1 &").OK(t)
	n.Shell("pair/busy", "dd if=/dev/zero of=/tmp/file bs=1M count=80").OK(t)

	n.Eventually(func() error {
		node, err := cluster.Read[summary](c, "/api/v1/nodes/"+cluster.NodeName+"/proxy/stats/summary?only_cpu_and_memory=true")
		if err != nil {
			return err
		}
		figures := map[string]usage{}
		for _, p := range node.Pods {
			if p.PodRef.UID == pair.Metadata.UID {
				figures["pod"] = p.usage
				for _, container := range p.Containers {
					figures[container.Name] = container.usage
				}
			}
		}
		for name, want := range map[string]struct{ minMiB, maxMiB, minSeconds float64 }{
			"pod": {80, 160, 0.2}, "busy": {80, 120, 0.2}, "idle": {0.1, 20, 0},
		} {
			got := figures[name]
			if size := got.Memory.WorkingSetBytes / mib; size < want.minMiB || size > want.maxMiB || got.CPU.UsageCoreNanoSeconds/1e9 < want.minSeconds {
				time.Sleep(2 * time.Second) // each summary asks every sandbox on the node
				return fmt.Errorf("want %+v for %s, in %+v", want, name, figures)
			}
		}
		return nil
	})
}

// The figure in docs/kubernetes.md is the one that this test logs.
func TestOverheadCoversAnIdleSandbox(t *testing.T) {
	c, n := shared(t)
	text := c.Kubectl("get", "runtimeclass/bellglass", "-o", "jsonpath={.overhead.podFixed.memory}").OK(t)
	overhead, err := strconv.ParseFloat(strings.TrimSuffix(text, "Mi"), 64)
	if err != nil {
		t.Fatal(err)
	}
	app := n.Start(manifest{Name: "idle", Spec: mounting("emptyDir: {}", "")})

	charged, _ := strconv.ParseFloat(readCgroup(t, c, app, "memory", "memory.usage_in_bytes", "memory.current"), 64)
	stat := fields(readCgroup(t, c, app, "memory", "memory.stat"))
	// Programs' pages are shared by all sandboxes, and charged to the first to read them.
	inside := (charged - stat["active_file"] - stat["inactive_file"]) / mib
	var outside float64
	for _, p := range processesOf(t, c, app) {
		cgroups, _ := os.ReadFile(c.Path(fmt.Sprintf("/proc/%d/cgroup", p.PID)))
		status, _ := os.ReadFile(c.Path(fmt.Sprintf("/proc/%d/status", p.PID)))
		if kib := fields(string(status)); !strings.Contains(string(cgroups), "/kubepods/") {
			outside += (kib["RssAnon"] + kib["VmPTE"]) / 1024
		}
	}
	t.Logf("an idle pod takes %.1f MiB: %.1f in its cgroup, and %.1f in the shim and its helpers", inside+outside, inside, outside)
	if inside == 0 || outside == 0 || inside+outside > overhead {
		t.Errorf("the RuntimeClass declares %s", text)
	}
}
