//go:build e2e

package egress

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"net/http"
	"net/http/cgi"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/egress/mocknet"
	"github.com/bellglass/bellglass/test/harness"
)

const toolsImage = "bellglass.tools:1"

// TestWithRealTools shares one import of the large image.
func TestWithRealTools(t *testing.T) {
	goroot, err := exec.Command(harness.Repo("tools/go"), "env", "GOROOT").Output()
	assert.NoError(t, err)
	w := newWorld(t, settings(`[egress]
		ca_file = "/etc/bellglass/mock.pem"`, map[string]string{
		"tools": `allow = ["files.example.test", "files.example.test:80"]`,
		"inspected": `allow = ["files.example.test"]
			[egress.hosts."files.example.test"]`,
		"blocks":  blocksProfile,
		"secrets": secretsProfile,
	}), harness.Debian().With(toolsImage,
		// The mock's authority stands for those of the real internet.
		harness.File{Path: "/etc/ssl/certs/ca-certificates.crt", Mode: 0o644, Content: mocknet.Authority()},
		harness.File{Path: "/usr/local/bin/go", From: filepath.Join(strings.TrimSpace(string(goroot)), "bin/go")},
		harness.File{Path: "/usr/local/pkg/tool", Mode: fs.ModeDir | 0o755}, // by which go knows its root
	))
	servePackages(t, w.site)

	// Each names its server, and nothing about the way there.
	const site = "https://files.example.test"
	tools := map[string]string{
		"curl":   `curl -fsS ` + site,
		"urllib": `python3 -c 'import urllib.request as r; print(r.urlopen("` + site + `").read().decode())'`,
		"fetch":  `node --no-warnings -e 'fetch("` + site + `").then(r => r.text()).then(console.log)'`,
		"pip":    `pip install -q --no-compile --target lib --index-url ` + site + `/simple greet >&2; cd lib; python3 -c 'import greet'`,
		"npm":    `npm install --no-audit --registry ` + site + `/npm/ @mock/greet >&2; node -e 'require("@mock/greet")'`,
		"git":    `git clone -q ` + site + `/git/greet; cat greet/text`,
		"go":     `GOPROXY=` + site + `/go GOSUMDB=off go mod download example.test/greet@v1.0.0; cat ~/go/pkg/mod/example.test/greet@v1.0.0/text`,
	}
	for _, name := range []string{"tools", "inspected"} {
		t.Run(name, func(t *testing.T) {
			b := w.start(t, harness.Bellglass, toolsImage, harness.Profile(name))
			for tool, script := range tools {
				t.Run(tool, func(t *testing.T) { b.sh(`cd "$(mktemp -d)"; `+script).Prints(t, "hello") })
			}
			issuer := b.sh(`curl -sv ` + site + ` 2>&1 | grep issuer:`).OK(t)
			assert.Equal(t, "the gateway's standing in at "+issuer, strings.Contains(issuer, "bellglass"), name == "inspected")
		})
	}
	t.Run("blocks", func(t *testing.T) { testBlocks(t, w) })
	t.Run("secrets", func(t *testing.T) { testSecrets(t, w) })
}

// servePackages offers a package that says hello, to pip, npm, git and go.
func servePackages(t *testing.T, site *http.ServeMux) {
	serve := func(path, kind, content string) {
		site.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", kind)
			_, _ = w.Write([]byte(content))
		})
	}
	const wheel, binary, json = "/greet-1.0-py3-none-any.whl", "application/octet-stream", "application/json"
	serve("/simple/greet/", "text/html", `<!DOCTYPE html><a href="`+wheel+`">greet</a>`)
	serve(wheel, binary, zipped(t, map[string]string{
		"greet.py":                     "print('hello')",
		"greet-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n",
		"greet-1.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		"greet-1.0.dist-info/RECORD":   "",
	}))
	serve("/npm/", json, `{"name": "@mock/greet", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0":
		{"name": "@mock/greet", "version": "1.0.0", "dist": {"tarball": "https://files.example.test/greet.tgz"}}}}`)
	serve("/greet.tgz", binary, tarred(t, map[string]string{
		"package/package.json": `{"name": "@mock/greet", "version": "1.0.0"}`, "package/index.js": "console.log('hello')",
	}))
	const module = "/go/example.test/greet/@v/v1.0.0"
	serve(module+".info", json, `{"Version": "v1.0.0"}`)
	serve(module+".mod", binary, "module example.test/greet\n")
	serve(module+".zip", binary, zipped(t, map[string]string{"example.test/greet@v1.0.0/text": "hello"}))

	root := t.TempDir()
	prepare := exec.Command("sh", "-ec", `git init -q greet; cd greet; echo hello >text; git add text
		git -c user.name=test -c user.email=test@localhost commit -qm text`)
	prepare.Dir, prepare.Env = root, []string{"PATH=/usr/local/bin:/usr/bin:/bin"}
	if output, err := prepare.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	git, err := exec.LookPath("git")
	assert.NoError(t, err)
	site.Handle("/git/", &cgi.Handler{
		Path: git, Args: []string{"http-backend"}, Root: "/git", Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"},
	})
}

func zipped(t *testing.T, files map[string]string) string {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for name, content := range files {
		file, err := archive.Create(name)
		assert.NoError(t, err)
		_, err = file.Write([]byte(content))
		assert.NoError(t, err)
	}
	assert.NoError(t, archive.Close())
	return out.String()
}

func tarred(t *testing.T, files map[string]string) string {
	var out bytes.Buffer
	compressed := gzip.NewWriter(&out)
	archive := tar.NewWriter(compressed)
	for name, content := range files {
		assert.NoError(t, archive.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))}))
		_, err := archive.Write([]byte(content))
		assert.NoError(t, err)
	}
	assert.NoError(t, errors.Join(archive.Close(), compressed.Close()))
	return out.String()
}
