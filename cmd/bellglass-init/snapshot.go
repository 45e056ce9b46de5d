package main

import (
	"encoding/json"
	"os"
	"os/signal"
	"syscall"

	"github.com/bellglass/bellglass/internal/savedtree"
	"github.com/bellglass/bellglass/internal/wire/inside"
)

func save([]string) error {
	// A reader that leaves must not end this process before the others run again.
	signal.Ignore(syscall.SIGPIPE)
	resume, err := stopOthers()
	defer resume()
	if err != nil {
		return err
	}
	view, err := ownView(nil)
	if err != nil {
		return err
	}
	return savedtree.Save(os.Stdout, os.Stdin, view)
}

func restore([]string) error {
	var scratch []string
	if json.Unmarshal([]byte(os.Getenv(inside.EnvScratch)), &scratch) != nil {
		return errUsage
	}
	view, err := ownView(scratch)
	if err != nil {
		return err
	}
	syscall.Umask(0)
	return savedtree.Restore(os.Stdin, view)
}

func ownView(scratch []string) (savedtree.View, error) {
	mountinfo, err := os.ReadFile("/proc/self/mountinfo")
	return savedtree.ViewOf(string(mountinfo), scratch), err
}
