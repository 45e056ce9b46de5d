//go:build e2e

package images

import (
	"io/fs"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/bellglass/bellglass/test/harness"
)

const systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// intoPrefix makes Debian's Python install packages where any other does.
const intoPrefix = "DEB_PYTHON_INSTALL_LAYOUT=deb"

type (
	words   = []string
	volumes = map[string]struct{}
)

// Each has the files that its script in testdata/layouts makes.
var (
	python = layout("python", v1.Config{WorkingDir: "/app", Env: path("/usr/local/bin", intoPrefix)}, "rootfs/python.tar")
	venv   = variant(python, "venv", v1.Config{WorkingDir: "/app", Env: path("/opt/venv/bin")})
	node   = layout("node", v1.Config{WorkingDir: "/app"})
	// As the official image's own guide has it.
	nodeUser = variant(node, "node-user", v1.Config{WorkingDir: "/app", User: "node"})
	golang   = layout("golang", v1.Config{WorkingDir: "/go", Env: path("/go/bin:/usr/local/go/bin", "GOPATH=/go", "GOTOOLCHAIN=local")})
	rust     = layout("rust", v1.Config{WorkingDir: "/usr/src/app", Env: path("/usr/local/cargo/bin", "CARGO_HOME=/usr/local/cargo", "RUSTUP_HOME=/usr/local/rustup")})
	uv       = layout("uv", v1.Config{WorkingDir: "/app", Env: path("/root/.local/bin")})
	swebench = layout("swebench", v1.Config{WorkingDir: "/testbed/", Env: path("/opt/miniconda3/bin")})
	jupyter  = layout("jupyter", v1.Config{
		User: "1000", WorkingDir: "/home/jovyan", Entrypoint: words{"start.sh"},
		Env: path("/opt/conda/bin", "CONDA_DIR=/opt/conda", "HOME=/home/jovyan", intoPrefix),
	})
	devcontainer = layout("devcontainer", v1.Config{
		User: "vscode", Env: path("/usr/local/share/npm-global/bin", "NPM_CONFIG_PREFIX=/usr/local/share/npm-global"),
	})

	redis = layout("redis", v1.Config{
		WorkingDir: "/data", Volumes: volumes{"/data": {}}, Entrypoint: words{"docker-entrypoint.sh"}, Cmd: words{"redis-server"},
	})
	postgres = layout("postgres", v1.Config{
		Env:     path("/usr/lib/postgresql/15/bin", "PGDATA=/var/lib/postgresql/data"),
		Volumes: volumes{"/var/lib/postgresql/data": {}}, Entrypoint: words{"docker-entrypoint.sh"}, Cmd: words{"postgres"}, StopSignal: "SIGINT",
	})
	nginx = layout("nginx", v1.Config{Entrypoint: words{"/docker-entrypoint.sh"}, Cmd: words{"nginx", "-g", "daemon off;"}, StopSignal: "SIGQUIT"})
)

// These need no tool.
var (
	busybox = harness.Busybox()
	// The name is the one that bellglass gives a user without a home.
	sandboxHome = busybox.With("bellglass.test/sandbox-home:1", harness.File{Path: "/home/sandbox/code.sh", Content: "echo seen\n"})
	dataVolume  = variant(busybox.With("", harness.File{Path: "/data", Mode: fs.ModeDir | 0o755}), "data", v1.Config{Volumes: volumes{"/data": {}}})
)

var all = []harness.Image{
	python, venv, node, nodeUser, golang, rust, uv, swebench, jupyter, devcontainer, redis, postgres, nginx, busybox, sandboxHome, dataVolume,
}

func layout(name string, config v1.Config, extraLayers ...string) harness.Image {
	var image harness.Image
	for _, archive := range slices.Concat(words{"rootfs/debian.tar", "rootfs/toolchains.tar", "layouts/packages.tar"}, extraLayers, words{"layouts/" + name + ".tar"}) {
		image.Layers = append(image.Layers, harness.Layer{Archive: harness.Tool(archive)})
	}
	return variant(image, name, config)
}

// variant has the same files under another name and config.
func variant(image harness.Image, name string, config v1.Config) harness.Image {
	if config.Env == nil {
		config.Env = words{"PATH=" + systemPath}
	}
	image.Name, image.Config = "bellglass.test/"+name+":1", config
	return image
}

// path is an environment with some folders first on PATH.
func path(first string, variables ...string) words {
	return append(variables, "PATH="+first+":"+systemPath)
}
