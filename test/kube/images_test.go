//go:build e2e

package kube

import (
	"fmt"
	"testing"

	"github.com/bellglass/bellglass/test/harness"
)

func TestOrdinaryImageWorks(t *testing.T) {
	_, n := shared(t)
	ordinary := manifest{Name: "ordinary", Spec: fmt.Sprintf(`
terminationGracePeriodSeconds: 1
containers:
- {name: a, image: %[1]s, command: &idle [sleep, 1d]}
- {name: b, image: %[1]s, command: *idle}
- {name: frozen, image: %[1]s, command: *idle, securityContext: {readOnlyRootFilesystem: true}}`, harness.LayeredImage)}
	pods := []manifest{ordinary.UnderRunc(), ordinary}
	n.Start(pods...)

	// gVisor checks the owner before the mount.
	refusals := []string{"Read-only file system", "Permission denied"}
	for i, pod := range pods {
		// Each container starts from the image, whatever its neighbour wrote.
		n.Shell(pod.Name+"/a", harness.LayeredWork).Prints(t, "ok")
		n.Shell(pod.Name+"/b", harness.LayeredWork).Prints(t, "ok")
		n.Shell(pod.Name+"/frozen", "cat main; touch main").Fails(t, "image", refusals[i])
	}
}
