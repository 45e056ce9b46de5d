package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
)

// offer holds two locks, a socket and a FIFO in folder, and then watches it.
func offer(folder string) error {
	if err := os.Chdir(folder); err != nil {
		return err
	}
	syscall.Umask(0)
	if err := errors.Join(lock(flock, "flock"), lock(fcntl, "fcntl"), syscall.Mkfifo("fifo", 0o666)); err != nil {
		return err
	}
	if _, err := syscall.Open("fifo", syscall.O_RDWR, 0); err != nil {
		return err
	}
	listener, err := net.Listen("unix", "socket")
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	return watch(".")
}

// reach prints what comes of using each thing that offer holds.
func reach(folder string) error {
	if err := os.Chdir(folder); err != nil {
		return err
	}
	_, dialing := net.Dial("unix", "socket")
	_, opening := syscall.Open("fifo", syscall.O_WRONLY|syscall.O_NONBLOCK, 0)
	fmt.Printf("flock held: %t, fcntl held: %t, socket: %v, fifo: %v\n",
		errors.Is(lock(flock, "flock"), syscall.EAGAIN), errors.Is(lock(fcntl, "fcntl"), syscall.EAGAIN), dialing, opening)
	return os.WriteFile("reached", nil, 0o666)
}

func lock(take func(fd int) error, name string) error {
	fd, err := syscall.Open(name, syscall.O_RDWR|syscall.O_CREAT, 0o666)
	if err != nil {
		return err
	}
	return take(fd)
}

func flock(fd int) error { return syscall.Flock(fd, syscall.LOCK_EX|syscall.LOCK_NB) }

func fcntl(fd int) error {
	return syscall.FcntlFlock(uintptr(fd), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK})
}
