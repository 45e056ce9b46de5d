package harness

import (
	"bytes"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"time"
)

// The releases of Docker Engine, by the suite of Debian's that `tools/provide docker` takes each from.
const (
	OlderDocker = "trixie"
	NewerDocker = "sid"
)

// DockerRuntimes is a daemon.json that registers bellglass.
const DockerRuntimes = `{"runtimes": {"bellglass": {"runtimeType": "` + Bellglass + `"}}}`

// Docker is a dockerd in a daemon's namespaces.
type Docker struct {
	*Service
	daemon  *Daemon
	release string
}

// StartDocker starts dockerd with the daemon's /etc/docker/daemon.json, and loads
// the images. Where the daemon has no containerd, dockerd starts its own.
func (d *Daemon) StartDocker(release string, flags []string, images ...Image) (*Docker, error) {
	docker := &Docker{daemon: d, release: release}
	tini, err := exec.LookPath("tini-static")
	if err != nil {
		return nil, err
	}
	flags = append([]string{"--init-path", tini, "--userland-proxy-path", docker.program("docker-proxy")}, flags...)
	if d.Containerd != nil {
		flags = append(flags, "--containerd", Address)
	}
	if docker.Service, err = d.Service(docker.program("dockerd"), flags...); err != nil {
		return nil, err
	}
	err = Await(2*time.Minute, func() error {
		if docker.Exited() {
			return nil
		}
		return docker.Command("version").Run().Failure()
	})
	if err != nil || docker.Exited() {
		return nil, errors.Join(err, fmt.Errorf("dockerd did not start:\n%s", docker.Log()))
	}
	if len(images) > 0 {
		var archive bytes.Buffer
		if err := WriteArchive(&archive, images...); err != nil {
			return nil, err
		}
		load := docker.Command("load")
		load.Stdin = &archive
		if err := load.Run().Failure(); err != nil {
			return nil, err
		}
	}
	return docker, d.SetBaseline()
}

func (d *Docker) program(name string) string { return filepath.Join(Tool("docker-"+d.release), name) }

// Command prepares a call of the docker program.
func (d *Docker) Command(args ...string) *Command {
	return d.daemon.Command(d.program("docker"), args...)
}
