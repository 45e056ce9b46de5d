//go:build e2e

package cli

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bellglass/bellglass/internal/audit"
	"github.com/bellglass/bellglass/internal/wire"
	"github.com/bellglass/bellglass/test/assert"
	"github.com/bellglass/bellglass/test/harness"
)

// servePage runs a web server on the address that follows it.
const servePage = "echo hello >/tmp/index.html; httpd -h /tmp -p "

// A portBed has a loopback of its own, so its ports clash with no other test's.
type portBed struct {
	harness.Bed
	t *testing.T
}

func newPortBed(t *testing.T) portBed {
	t.Parallel()
	return portBed{harness.New(t, harness.Options{Images: []harness.Image{harness.Busybox()}}), t}
}

func (b portBed) cli(args ...string) harness.Result { return b.Run("bellglass", args...) }

// start keeps a sandbox, in which script goes on running.
func (b portBed) start(name, script string, flags ...string) {
	b.t.Helper()
	b.cli(slices.Concat([]string{"start", "--name", name}, flags, []string{harness.BusyboxImage, "sh", "-c", script + "\nsleep 999"})...).OK(b.t)
}

func (b portBed) dial(address string) (conn *net.TCPConn, err error) {
	err = b.Do(func() error {
		made, err := net.Dial("tcp", address)
		if err == nil {
			conn, err = made.(*net.TCPConn), made.SetDeadline(time.Now().Add(time.Minute))
			b.t.Cleanup(func() { _ = made.Close() })
		}
		return err
	})
	return conn, err
}

// exchange sends a request, half-closes, and reads to the end.
func (b portBed) exchange(address string, request []byte) (string, error) {
	conn, err := b.dial(address)
	if err != nil {
		return "", err
	}
	go func() { _, _ = conn.Write(request); _ = conn.CloseWrite() }()
	reply, err := io.ReadAll(conn)
	return string(reply), err
}

func (b portBed) page(address string) error {
	reply, err := b.exchange(address, []byte("GET / HTTP/1.0\r\n\r\n"))
	return errors.Join(err, assert.Missing(reply, "hello"))
}

func (b portBed) awaitPage(address string) {
	b.t.Helper()
	harness.Eventually(b.t, func() error { return b.page(address) })
}

func (b portBed) awaitClosed(address string) {
	b.t.Helper()
	harness.Eventually(b.t, func() error { return wantErrno(b.page(address), unix.ECONNREFUSED) })
}

// echoing returns a connection to a cat, once that answers.
func (b portBed) echoing(address string) (conn *net.TCPConn) {
	b.t.Helper()
	harness.Eventually(b.t, func() (err error) {
		if conn, err = b.dial(address); err != nil {
			return err
		}
		return ping(conn)
	})
	return conn
}

func ping(conn net.Conn) error {
	heard := make([]byte, 4)
	_, writeErr := io.WriteString(conn, "ping")
	_, readErr := io.ReadFull(conn, heard)
	return errors.Join(writeErr, readErr, assert.Mismatch("the echo", string(heard), "ping"))
}

func wantErrno(err error, want unix.Errno) error {
	if !errors.Is(err, want) {
		return fmt.Errorf("got %v, want %v", err, want)
	}
	return nil
}

func TestPortsReachServers(t *testing.T) {
	b := newPortBed(t)
	b.start("web", servePage+"127.0.0.1:80; "+servePage+"0.0.0.0:81; "+servePage+`[::]:82
		nc -ll -p 84 -e sha256sum & nc -ll -p 85 -e cat & nc -ll -p 86 -e dd bs=1 count=1 status=none &`,
		"-p", "8080:80", "-p", "0.0.0.0:8081:81", "-p", "[::1]:8082:82", "-p", "8083:80/tcp",
		"-p", "8084:84", "-p", "8085:85", "-p", "8086:86", "-p", "8087:87")
	for _, address := range []string{"127.0.0.1:8080", "127.0.0.2:8081", "[::1]:8082", "127.0.0.1:8083"} {
		b.awaitPage(address)
	}
	for _, address := range []string{"127.0.0.2:8080", "[::1]:8080", "[::1]:8081", "127.0.0.1:8082"} {
		b.awaitClosed(address)
	}
	assert.Contains(t, b.cli("ps").OK(t), "PORTS", "127.0.0.1:8080:80, 0.0.0.0:8081:81, [::1]:8082:82")
	assert.Contains(t, b.cli("ps", "--json").OK(t), `"ports":[{"address":"127.0.0.1","host":8080,"inside":80},`)
	b.cli("exec", "web", "wget", "-qO-", "127.0.0.1:80").Prints(t, "hello")

	// The sum comes only after the half-close.
	bulk := bytes.Repeat([]byte("0123456789abcde"), 1<<19)
	harness.Eventually(t, func() error {
		sum, err := b.exchange("127.0.0.1:8084", bulk)
		return errors.Join(err, assert.Missing(sum, fmt.Sprintf("%x", sha256.Sum256(bulk))))
	})
	assert.NoError(t, ping(b.echoing("127.0.0.1:8085")))
	echo, err := b.exchange("127.0.0.1:8085", bulk)
	assert.NoError(t, err)
	assert.Equal(t, "the echo is whole", echo == string(bulk), true)

	// One server leaves its request unread, and the last port has none.
	harness.Eventually(t, func() error {
		reply, err := b.exchange("127.0.0.1:8086", []byte("unread"))
		return errors.Join(assert.Mismatch("the reply", reply, "u"), wantErrno(err, unix.ECONNRESET))
	})
	conn, err := b.dial("127.0.0.1:8087")
	if err == nil {
		_, err = io.ReadAll(conn)
	}
	assert.NoError(t, wantErrno(err, unix.ECONNRESET))

	b.cli("rm", "web").OK(t)
	records := b.AuditRecords(t)
	create := records[slices.IndexFunc(records, func(r audit.Record) bool { return r.Event == audit.Create })]
	assert.Contains(t, fmt.Sprint(create.Changes), "published port 80 on 127.0.0.1:8080", "published port 82 on [::1]:8082")
}

func TestPortsOpenNoWayOut(t *testing.T) {
	b := newPortBed(t)
	// Under runc, the address at the link's far end is the host's own.
	b.Host(t, "ip address add "+wire.PortsPeer+"/32 dev lo")
	b.start("other", servePage+"80", "-p", "0.0.0.0:7000:80")
	b.awaitPage(wire.PortsPeer + ":7000")
	const attempt = "for to in 127.0.0.1 " + wire.PortsPeer + "; do if timeout $0 wget -qO /dev/null $to:7000; then echo reached; else echo no; fi; done"
	b.Runc().NerdctlRun("--net=host", harness.BusyboxImage, "sh", "-c", attempt, "60").Prints(t, "reached\nreached")
	b.cli("run", "-p", "8080:80", harness.BusyboxImage, "sh", "-c", attempt, "2").Prints(t, "no\nno")
	assert.Contains(t, b.cli("exec", "other", "bellglass-probe").OK(t), "loopback only, besides published ports")
	b.cli("rm", "other").OK(t)
}

func TestPortsOfAnOverloadedServerStallNothing(t *testing.T) {
	b := newPortBed(t)
	b.start("web", "nc -ll -p 7 -e cat &", "--publish", "7000:7")
	held := b.echoing("127.0.0.1:7000")
	b.cli("exec", "web", "killall", "-STOP", "nc").OK(t)
	for range 600 {
		conn, err := b.dial("127.0.0.1:7000")
		assert.NoError(t, err)
		_, err = conn.Write(make([]byte, 1000))
		assert.NoError(t, err)
	}
	b.cli("exec", "web", "echo", "alive").Prints(t, "alive")
	assert.NoError(t, ping(held))
	b.cli("rm", "web").OK(t)
	b.awaitClosed("127.0.0.1:7000")
}

func TestPortsRefusals(t *testing.T) {
	b := newPortBed(t)
	b.start("first", servePage+"80", "-p", "8080:80")
	for phrase, flags := range map[string][]string{
		"127.0.0.1:8080 is already in use":            {"-p", "8081:80", "-p", "8080:80"},
		"192.0.2.1 is not an address of this machine": {"-p", "192.0.2.1:8081:80"},
		"published twice":                             {"-p", "8081:80", "-p", "8081:81"},
		"only TCP":                                    {"-p", "8081:80/udp"},
		"denies IP sockets":                           {"-p", "8081:80", "--profile", "strict"},
	} {
		b.cli(slices.Concat([]string{"run"}, flags, []string{harness.BusyboxImage, "true"})...).Fails(t, phrase, "hint: ")
	}
	b.awaitClosed("127.0.0.1:8081")
	b.awaitPage("127.0.0.1:8080")
	b.Ctr("container", "list", "--quiet").Prints(t, "first")
	b.cli("rm", "first").OK(t)
}

func TestPortsGoWithTheSandbox(t *testing.T) {
	b := newPortBed(t)
	const address = "127.0.0.1:8080"
	// The reply of a server that exits at once is not lost.
	run := b.Command("bellglass", "run", "-p", "8080:80", harness.BusyboxImage, "nc", "-l", "-p", "80", "-e", "sh", "-c", "cat >/dev/null; echo hello")
	assert.NoError(t, run.Start())
	b.awaitPage(address)
	run.Wait().OK(t)

	b.start("killed", servePage+"80", "-p", "8080:80")
	b.awaitPage(address)
	b.Containerd.Kill()
	assert.NoError(t, b.page(address))
	assert.NoError(t, b.StartContainerd())
	assert.NoError(t, b.page(address))
	b.Ctr("task", "kill", "--signal=KILL", "killed").OK(t)
	b.awaitClosed(address) // before anyone has removed it

	b.start("orphan", "nc -ll -p 7 -e cat &", "-p", "8080:7")
	conn := b.echoing(address)
	processes, err := b.Processes()
	assert.NoError(t, err)
	shim := slices.IndexFunc(processes, func(p harness.Process) bool {
		return strings.HasPrefix(p.Name, "containerd-shim") && slices.Contains(p.Args, "orphan")
	})
	b.Host(t, fmt.Sprint("kill -KILL ", processes[shim].PID))
	_, err = io.ReadAll(conn)
	assert.NoError(t, wantErrno(err, unix.ECONNRESET))
	b.awaitClosed(address)
	b.cli("rm", "orphan") // containerd may have done that
	b.cli("rm", "killed")
}

func TestPortsTrafficIsUse(t *testing.T) {
	b := newPortBed(t)
	const idle = 4 * time.Second
	b.cli("start", "--name", "web", "-p", "7000:7", "--idle-timeout", idle.String(), harness.BusyboxImage).OK(t)
	// A command that went on running would itself be use.
	b.cli("exec", "web", "sh", "-c", "nc -ll -p 7 -e cat >/dev/null 2>&1 &").OK(t)
	conn := b.echoing("127.0.0.1:7000")
	for start := time.Now(); time.Since(start) < 2*idle; time.Sleep(idle / 10) {
		assert.NoError(t, ping(conn))
	}
	// A connection that only stays open is none.
	if _, err := io.ReadAll(conn); err != nil {
		assert.NoError(t, wantErrno(err, unix.ECONNRESET))
	}
	b.awaitClosed("127.0.0.1:7000")
	b.cli("rm", "web")
}
