package shim

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/spec"
)

// fakeDirEnv makes the test program act as runsc, and names its folder. There
// it lists each call in "calls", and fails the verb V if "fail-V" exists, with
// that file's text. It runs commands on the host, with no sandbox.
const fakeDirEnv = "BELLGLASS_FAKE_RUNSC"

func TestMain(m *testing.M) {
	if dir := os.Getenv(fakeDirEnv); dir != "" {
		// Not os.Exit, at which the race detector waits for a second.
		syscall.Exit(fakeRunsc{dir, os.Args[1:]}.main())
	}
	// The shim inherits each sandbox from the runsc that made it.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

type fakeRunsc struct {
	dir  string
	args []string
}

func (f fakeRunsc) main() int {
	verb := f.args[slices.IndexFunc(f.args, func(arg string) bool { return !strings.HasPrefix(arg, "-") })]
	if verb != "features" { // which may outlast a failed create, and its test's folder
		calls, _ := os.OpenFile(f.file("calls"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		_, _ = fmt.Fprintln(calls, verb)
	}
	status, err := f.run(verb)
	if err == nil {
		return status
	}
	entry, _ := json.Marshal(map[string]string{"level": "error", "msg": err.Error()})
	_ = os.WriteFile(f.flag("--log"), entry, 0o600)
	return 128
}

func (f fakeRunsc) run(verb string) (int, error) {
	if text, err := os.ReadFile(f.file("fail-" + verb)); err == nil {
		return 0, errors.New(string(text))
	}
	if _, err := os.Stat(f.file("slow-" + verb)); err == nil {
		time.Sleep(300 * time.Millisecond)
	}
	id := f.args[len(f.args)-1]
	switch verb {
	case "features":
		fmt.Print(`{"annotations": {"dev.gvisor.flag.oci-seccomp": "true", "dev.gvisor.flag.gofer-network-namespace": "",
			"dev.gvisor.flag.sidecar-release-enforcement-policy": "", "dev.gvisor.flag.sandbox-creation-cpu-policy": "",
			"dev.gvisor.flag.signal-unkillable-policy": ""}}`)
	case "create":
		return 0, f.create(id)
	case "start":
		return 0, f.start(id)
	case "exec":
		return f.exec()
	case "wait":
		for ; ; time.Sleep(5 * time.Millisecond) {
			if status, _ := os.ReadFile(f.file(id + ".status")); len(status) > 0 {
				fmt.Printf(`{"exitStatus": %s}`, status)
				break
			}
		}
	case "kill":
		signal, _ := strconv.Atoi(id)
		pid, err := strconv.Atoi(f.flag("--pid"))
		if err != nil {
			text, _ := os.ReadFile(f.file(f.args[len(f.args)-2] + ".pid"))
			if pid, err = strconv.Atoi(string(text)); err != nil {
				return 0, err
			}
		}
		return 0, unix.Kill(pid, unix.Signal(signal))
	}
	return 0, nil
}

func (f fakeRunsc) file(name string) string { return filepath.Join(f.dir, name) }

func (f fakeRunsc) flag(name string) string {
	for i, arg := range f.args {
		if value, ok := strings.CutPrefix(arg, name+"="); ok {
			return value
		} else if arg == name {
			return f.args[i+1]
		}
	}
	return ""
}

func readJSON[T any](path string) (value T, err error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return value, err
	}
	return value, json.Unmarshal(content, &value)
}

// leave leaves a script running, with runsc's own streams.
func leave(script string, args ...string) (pid string, err error) {
	cmd := exec.Command("sh", append([]string{"-c", script}, args...)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Start(); err != nil {
		return "", err
	}
	return strconv.Itoa(cmd.Process.Pid), nil
}

// create leaves a sandbox's first process waiting on a fifo for its start.
func (f fakeRunsc) create(id string) error {
	s, err := readJSON[specs.Spec](specPath(f.flag("--bundle")))
	if err != nil {
		return err
	}
	pid := "1"
	if spec.RoleOf(&s) != spec.PodMember {
		if err := unix.Mkfifo(f.file(id+".gate"), 0o600); err != nil {
			return err
		}
		if pid, err = leave(`read -r _ <"$0"; exec "$@"`, append([]string{f.file(id + ".gate")}, s.Process.Args...)...); err != nil {
			return err
		}
		err = os.WriteFile(f.file(id+".pid"), []byte(pid), 0o600)
	}
	return errors.Join(err, os.Link(specPath(f.flag("--bundle")), f.file(id+".json")), os.WriteFile(f.flag("--pid-file"), []byte(pid), 0o600))
}

func (f fakeRunsc) start(id string) error {
	s, err := readJSON[specs.Spec](f.file(id + ".json"))
	if err == nil {
		err = findProgram(s.Process)
	}
	if err != nil {
		return err
	}
	if spec.RoleOf(&s) != spec.PodMember {
		return os.WriteFile(f.file(id+".gate"), []byte("\n"), 0)
	}
	_, err = leave(`"$@"; echo $? >"$0"`, append([]string{f.file(id + ".status")}, s.Process.Args...)...)
	return err
}

func findProgram(p *specs.Process) error {
	if _, err := exec.LookPath(p.Args[0]); err != nil {
		return fmt.Errorf("error finding executable %q in PATH %v: no such file or directory", p.Args[0], p.Env)
	}
	return nil
}

func (f fakeRunsc) exec() (int, error) {
	p, err := readJSON[specs.Process](f.flag("--process"))
	if err == nil {
		err = findProgram(&p)
	}
	if err != nil {
		return 0, err
	}
	cmd := exec.Command(p.Args[0], p.Args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.NewFile(4, "stderr")
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: unix.SIGKILL}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	if _, err := unix.Write(3, []byte(strconv.Itoa(cmd.Process.Pid))); err != nil {
		return 0, err
	}
	_ = cmd.Wait()
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
}
