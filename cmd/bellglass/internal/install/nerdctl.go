package install

import (
	"bytes"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/bellglass/bellglass/internal/fault"
)

// nerdctl has no setting for a default runtime, so a script takes its name.
//
//go:embed nerdctl-wrapper.sh
var wrapperScript []byte

func (p *plan) planNerdctlWrapper() error {
	path := filepath.Join(p.wrapperDir, "nerdctl")
	nerdctl, err := nerdctlAfter(p.wrapperDir)
	if err != nil {
		return fmt.Errorf("--default: %w", err)
	}
	if _, err := os.Lstat(path); err == nil && p.record.Files[path] == nil {
		return fault.Failf("move it to a folder later on PATH", "--default: %s exists, and the wrapper must go there", path)
	}
	current, err := readFile(path)
	if err != nil {
		return err
	}
	quoted := "'" + strings.ReplaceAll(nerdctl, "'", `'\''`) + "'"
	wrapper := &file{data: bytes.Replace(wrapperScript, []byte("@NERDCTL@"), []byte(quoted), 1), mode: 0o755}
	if p.planWrite(path, current, wrapper) {
		p.notef("nerdctl run and create now use bellglass (in an open shell, run hash -r); nerdctl compose still needs runtime: in its file")
	}
	p.record.remember(path, roleWrapper, nil, wrapper)
	return nil
}

// nerdctlAfter finds the real nerdctl, which a wrapper in dir must hide.
func nerdctlAfter(dir string) (string, error) {
	passed := false
	for _, entry := range filepath.SplitList(os.Getenv("PATH")) {
		if filepath.Clean(entry) == dir {
			passed = true
			continue
		}
		path, err := exec.LookPath(filepath.Join(entry, "nerdctl"))
		if err != nil || !filepath.IsAbs(path) {
			continue
		}
		if !passed {
			return "", fault.Failf("put that folder before "+entry+" on PATH", "a wrapper in %s would not be used", dir)
		}
		return path, nil
	}
	return "", fault.Failf("install it in a later folder", "there is no nerdctl on PATH outside %s", dir)
}
