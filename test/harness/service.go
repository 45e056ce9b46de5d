package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// A Service is a long-running program inside a daemon's namespaces and
// cgroups. It ends with the daemon at the latest.
type Service struct {
	cmd     *exec.Cmd
	logPath string
	done    chan struct{}
}

// Service starts a program, with its output appended to /var/log/NAME.log.
func (d *Daemon) Service(name string, args ...string) (*Service, error) {
	s := &Service{
		cmd:     exec.Command(d.EnterScript(), append([]string{name}, args...)...),
		logPath: filepath.Join(d.Dir, "log", filepath.Base(name)+".log"),
		done:    make(chan struct{}),
	}
	log, err := os.OpenFile(s.logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	s.cmd.Dir, s.cmd.Stdout, s.cmd.Stderr = "/", log, log
	s.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	// The script enters the other namespaces, once it has joined the cgroups.
	if err := d.inNamespaces([]string{"pid"}, s.cmd.Start); err != nil {
		return nil, err
	}
	go func() {
		_ = s.cmd.Wait()
		close(s.done)
	}()
	return s, nil
}

// Kill ends the program with SIGKILL and waits for that.
func (s *Service) Kill() {
	_ = s.cmd.Process.Kill()
	<-s.done
}

// Exited reports whether the program has ended.
func (s *Service) Exited() bool {
	select {
	case <-s.done:
		return true
	default:
		return false
	}
}

// Log returns all that the program has printed.
func (s *Service) Log() string {
	log, _ := os.ReadFile(s.logPath)
	return string(log)
}
