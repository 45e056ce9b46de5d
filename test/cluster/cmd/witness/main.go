// Command witness does, inside a pod, what busybox cannot.
package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func main() {
	var err error
	switch args := os.Args[1:]; {
	case len(args) == 1 && args[0] == "euid":
		fmt.Println("Effective uid:", os.Geteuid())
	case len(args) == 2 && args[0] == "health":
		err = serveHealth(args[1])
	case len(args) == 2 && args[0] == "offer":
		err = offer(args[1])
	case len(args) == 2 && args[0] == "reach":
		err = reach(args[1])
	case len(args) == 1 && args[0] == "strand":
		err = strandOutput()
	case len(args) == 1 && args[0] == "segments":
		err = listSegments()
	default:
		err = errors.New("usage: witness euid | health ADDRESS | strand | segments | offer FOLDER | reach FOLDER")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "witness:", err)
		os.Exit(1)
	}
}

// strandOutput leaves standard output open for good, with no process to hold
// it: in a message that waits in the very socket that it also carries.
func strandOutput() error {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	return syscall.Sendmsg(pair[0], []byte{0}, syscall.UnixRights(syscall.Stdout, pair[1]), nil, 0)
}

// listSegments prints the ID of each System V shared memory segment.
func listSegments() error {
	const shmStat, shmInfo = 13, 14
	var answer unix.SysvShmDesc
	last, err := unix.SysvShmCtl(0, shmInfo, &answer)
	for index := 0; err == nil && index <= last; index++ {
		if id, unused := unix.SysvShmCtl(index, shmStat, &answer); unused == nil {
			fmt.Println(id)
		}
	}
	return err
}

// watch prints the name of each file that inotify says was created in folder.
func watch(folder string) error {
	fd, err := syscall.InotifyInit1(0)
	if err != nil {
		return err
	}
	if _, err := syscall.InotifyAddWatch(fd, folder, syscall.IN_CREATE); err != nil {
		return err
	}
	fmt.Println("watching")
	inotify, buffer := os.NewFile(uintptr(fd), "inotify"), make([]byte, 4096)
	for {
		size, err := inotify.Read(buffer)
		if err != nil {
			return err
		}
		// An event's header ends with the length of the name that follows it.
		const header = syscall.SizeofInotifyEvent
		for events := buffer[:size]; len(events) > 0; {
			end := header + binary.NativeEndian.Uint32(events[header-4:])
			fmt.Printf("%s\n", bytes.TrimRight(events[header:end], "\x00"))
			events = events[end:]
		}
	}
}
