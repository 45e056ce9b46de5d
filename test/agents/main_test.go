//go:build e2e

// Package agents drives bellglass's servers with the real clients of MCP and E2B.
package agents

import (
	"errors"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/bellglass/bellglass/test/harness"
)

// plotImage is harness.DebianImage with matplotlib and pandas.
const plotImage = "bellglass.test/plots:1"

// bed is shared by all tests, and has plotImage and the busybox and Debian images.
var bed harness.Bed

func TestMain(m *testing.M) {
	if err := runInBed(m); err != nil {
		log.Fatal(err)
	}
}

func runInBed(m *testing.M) (err error) {
	plots := harness.Debian().With(plotImage)
	plots.Layers = append(plots.Layers, harness.Layer{Archive: harness.Tool("rootfs/plots.tar")})
	daemon, err := harness.Start(harness.Options{Images: []harness.Image{harness.Busybox(), harness.Debian(), plots}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, daemon.Stop()) }()
	bed = daemon.Bed()
	// Node looks for packages beside a script.
	if err := os.CopyFS(clientFile(""), os.DirFS("testdata")); err != nil {
		return err
	}
	if err := bed.Run("tar", "-C", clientFile(""), "-xf", harness.Tool("agent-clients.tar")).Failure(); err != nil {
		return err
	}
	if m.Run() != 0 {
		return errors.New("some tests failed")
	}
	return daemon.AwaitNoLeaks()
}

func clientFile(name string) string { return filepath.Join(bed.Dir, "clients", name) }

// node prepares a script of testdata to run beside containerd, where only loopback
// can be reached. It can import the packages of tools/agents/package.json.
func node(script string, args ...string) *harness.Command {
	program, err := exec.LookPath(clientFile("node/bin/node"))
	if err != nil {
		program, _ = exec.LookPath("node") // without one, the command fails
	}
	return bed.Command(program, append([]string{clientFile(script)}, args...)...)
}
