//go:build e2e

package sandbox_test

import (
	"errors"
	"log"
	"os"
	"testing"

	"github.com/bellglass/bellglass/test/harness"
)

const insideEnv = "BELLGLASS_TEST_INSIDE"

// TestMain runs this program again beside a private containerd, which the
// examples find at the usual address.
func TestMain(m *testing.M) {
	if os.Getenv(insideEnv) != "" {
		m.Run()
	} else if err := runInside(); err != nil {
		log.Fatal(err)
	}
}

func runInside() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	daemon, err := harness.Start(harness.Options{
		Images: []harness.Image{harness.Busybox().With("docker.io/library/busybox:latest")}, Env: []string{insideEnv + "=1"},
	})
	if err != nil {
		return err
	}
	command := daemon.Command(self, os.Args[1:]...)
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	return errors.Join(command.Run().Failure(), daemon.AwaitNoLeaks(), daemon.Stop())
}
