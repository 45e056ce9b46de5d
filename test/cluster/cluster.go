// Package cluster runs a real one-node Kubernetes for tests: etcd, the API
// server, the controller manager, the scheduler and kubelet, on a private
// containerd from package harness. It has no route out, no kube-proxy and no
// DNS, and nothing enforces NetworkPolicy.
package cluster

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bellglass/bellglass/test/harness"
)

// The addresses come from the range that is kept for benchmarks.
const (
	NodeName = harness.Hostname
	NodeIP   = "198.18.0.1"

	podRange     = "198.18.1.0/24"
	serviceRange = "198.18.2.0/24"
	apiServiceIP = "198.18.2.1"
	dnsServiceIP = "198.18.2.10"

	// Registry is where every pull goes. Nothing listens there unless a test does.
	Registry = "127.0.0.1:5000"

	// BusyboxImage is harness.Busybox, but idles until SIGTERM unless it is given
	// a command. A pod names it as busybox:1.
	BusyboxImage = "docker.io/library/busybox:1"

	startLimit = 3 * time.Minute
)

// Options describe a cluster. The zero value has runc as its only handler, and
// the pause and busybox images.
type Options struct {
	// CRIOnly starts containerd alone, for critest.
	CRIOnly bool
	// Handler registers the shim in bin/ directly, with a RuntimeClass
	// "bellglass". Without it, that is left to the chart or the installer.
	Handler bool
	// ContainerdDir comes first on PATH. It may hold another containerd.
	ContainerdDir string
	// Images are imported besides pause and busybox.
	Images []harness.Image
	// Files are written first, as in harness.Options.
	Files map[string]string
}

// A Cluster is a running cluster. The Daemon's commands run on its node, with
// kubectl, helm, critest and ctr all pointed at it. /usr/local is private too.
//
// Use RestartContainerd, not the Daemon's Containerd and StartContainerd.
type Cluster struct {
	harness.Bed
	services map[string]*harness.Service
	api      *http.Client
}

// Start starts a cluster. Stop ends it and removes all of it.
func Start(options Options) (_ *Cluster, err error) {
	files := nodeFiles(options)
	maps.Copy(files, options.Files)
	var path []string
	if options.ContainerdDir != "" {
		path = append(path, options.ContainerdDir)
	}
	d, err := harness.Start(harness.Options{
		Path:  append(path, programDir),
		Files: files,
		Env: []string{
			"KUBECONFIG=" + adminKubeconfig, "CONTAINERD_NAMESPACE=k8s.io",
			"CONTAINER_RUNTIME_ENDPOINT=unix://" + harness.Address, "IMAGE_SERVICE_ENDPOINT=unix://" + harness.Address,
		},
		ContainerdConfig: containerdConfig(options),
		NoContainerd:     true,
	})
	if err != nil {
		return nil, err
	}
	c := &Cluster{Bed: d.Bed(), services: map[string]*harness.Service{}}
	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("start the cluster: %w\n%s", err, c.Logs(8)), c.Stop())
		}
	}()

	if err := c.prepareNode(options); err != nil {
		return nil, err
	}
	if err := c.start("containerd", containerdSupervisor); err != nil {
		return nil, err
	}
	if !options.CRIOnly {
		c.api = c.newAPIClient(files)
		if err := c.startAPIServer(); err != nil {
			return nil, err
		}
	}
	if err := c.awaitContainerd(); err != nil {
		return nil, err
	}
	if err := c.Import(slices.Concat([]harness.Image{harness.Pause(), harness.Busybox(), idleBusybox()}, options.Images)...); err != nil {
		return nil, err
	}
	if !options.CRIOnly {
		if err := c.joinNode(options); err != nil {
			return nil, err
		}
	}
	return c, c.SetBaseline()
}

// New starts a cluster for one test.
func New(t testing.TB, options Options) *Cluster {
	t.Helper()
	c, err := Start(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(c.Logs(8))
		}
		if err := c.Stop(); err != nil {
			t.Error(err)
		}
	})
	return c
}

func idleBusybox() harness.Image {
	image := harness.Busybox().With(BusyboxImage)
	image.Config.Cmd = []string{"sh", "-c", "trap 'exit 0' TERM; sleep 1d & wait"}
	return image
}

func (c *Cluster) start(name, program string, args ...string) (err error) {
	c.services[name], err = c.Service(program, args...)
	return err
}

// await polls check, but gives up at once when a service has exited.
func (c *Cluster) await(what string, check func() error) error {
	var exited error
	err := harness.Await(startLimit, func() error {
		for name, service := range c.services {
			if service.Exited() {
				exited = fmt.Errorf("%s exited", name)
				return nil
			}
		}
		return check()
	})
	if err = errors.Join(err, exited); err != nil {
		return fmt.Errorf("wait for %s: %w", what, err)
	}
	return nil
}

// Log returns all that "containerd", "kubelet" or another service has printed.
func (c *Cluster) Log(service string) string { return c.services[service].Log() }

// Logs returns the last lines of every service's log.
func (c *Cluster) Logs(lines int) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(c.services)) {
		all := strings.Split(strings.TrimSpace(c.Log(name)), "\n")
		fmt.Fprintf(&text, "--- %s\n%s\n", name, strings.Join(all[max(0, len(all)-lines):], "\n"))
	}
	return text.String()
}

// findProgram prefers the caller's PATH to what the Makefile has fetched.
func findProgram(name string) (string, error) {
	for _, candidate := range []string{name, harness.Tool("kubernetes/bin/" + name)} {
		if path, err := exec.LookPath(candidate); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", fmt.Errorf("%s was not found: put it on PATH, or run `sudo make kube-tools`", name)
}
