// Command guest does, inside a test's container, what a shell cannot.
package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const usage = `usage:
  guest syscall NUMBER[,ARG...]...  make each call; print "ok" or the errno's name
  guest repeat NUMBER COUNT         make one call that often
  guest spawn COUNT                 start up to COUNT processes; print how many, and why no more
  guest allocate MIB                fill that much memory
  guest hold MIB                    the same, and keep it for a day
  guest spin SECONDS                keep one CPU busy
  guest work                        use threads, timers, files, loopback and a child process`

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "guest:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	switch {
	case len(args) == 1 && args[0] == "work":
		return work()
	case len(args) > 1 && args[0] == "syscall":
		return makeCalls(args[1:])
	case len(args) == 3 && args[0] == "repeat":
		return repeat(args[1], args[2])
	case len(args) != 2:
		return errors.New(usage)
	}
	verb := map[string]func(int) error{"spawn": spawn, "allocate": allocate, "hold": hold, "spin": spin}[args[0]]
	amount, err := strconv.Atoi(args[1])
	if verb == nil || err != nil {
		return errors.New(usage)
	}
	return verb(amount)
}

func makeCalls(calls []string) error {
	for _, call := range calls {
		var words [7]uintptr
		for i, text := range strings.SplitN(call, ",", len(words)) {
			word, err := strconv.ParseInt(text, 0, 64)
			if err != nil {
				return err
			}
			words[i] = uintptr(word)
		}
		if _, _, errno := unix.Syscall6(words[0], words[1], words[2], words[3], words[4], words[5], words[6]); errno != 0 {
			fmt.Println(unix.ErrnoName(errno))
		} else {
			fmt.Println("ok")
		}
	}
	return nil
}

func repeat(call, times string) error {
	number, badCall := strconv.Atoi(call)
	count, badCount := strconv.Atoi(times)
	for range count {
		_, _, _ = unix.RawSyscall(uintptr(number), 0, 0, 0)
	}
	return errors.Join(badCall, badCount)
}

func spawn(count int) error {
	// The children end when the pipe closes. Nothing here needs another thread,
	// which Go could not start at the limit.
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC); err != nil {
		return err
	}
	started, reason := 0, "ok"
	for ; started < count; started++ {
		_, err := syscall.ForkExec("/bin/cat", []string{"cat"}, &syscall.ProcAttr{Files: []uintptr{uintptr(pipe[0])}})
		if errno, ok := errors.AsType[syscall.Errno](err); ok {
			reason = unix.ErrnoName(errno)
			break
		}
	}
	_ = unix.Close(pipe[1])
	for range started {
		_, _, _ = unix.RawSyscall6(unix.SYS_WAIT4, ^uintptr(0), 0, 0, 0, 0, 0)
	}
	fmt.Println(started, reason)
	return nil
}

func allocate(mebibytes int) error {
	memory, err := unix.Mmap(-1, 0, mebibytes<<20, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return err
	}
	for i := 0; i < len(memory); i += os.Getpagesize() {
		memory[i] = 1
	}
	fmt.Println("allocated")
	return nil
}

func hold(mebibytes int) error {
	if err := allocate(mebibytes); err != nil {
		return err
	}
	time.Sleep(24 * time.Hour)
	return nil
}

func spin(seconds int) error {
	for end := time.Now().Add(time.Duration(seconds) * time.Second); time.Now().Before(end); {
	}
	return nil
}

// work passes a word through a child process, a loopback connection and a file.
func work() error {
	listener, err := net.Listen("tcp", "localhost:0")
	if err != nil {
		return err
	}
	time.AfterFunc(time.Millisecond, func() {
		if conn, err := net.Dial("tcp", listener.Addr().String()); err == nil {
			echo := exec.Command("echo", "worked")
			echo.Stdout = conn
			_ = errors.Join(echo.Run(), conn.Close())
		} else {
			_ = listener.Close()
		}
	})
	conn, err := listener.Accept()
	if err != nil {
		return err
	}
	file, err := os.CreateTemp("", "guest")
	if err != nil {
		return err
	}
	if _, err := io.Copy(file, conn); err != nil {
		return err
	}
	text, err := os.ReadFile(file.Name())
	fmt.Printf("%s", text)
	return err
}
