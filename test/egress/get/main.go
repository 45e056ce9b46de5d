// Command get prints the body at a URL. It is for images that have only
// busybox, whose wget cannot agree on TLS with a Go server.
package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: get URL")
		os.Exit(2)
	}
	if err := get(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "get:", err)
		os.Exit(1)
	}
}

func get(url string) error {
	reply, err := http.Get(url)
	if err != nil {
		return err
	}
	defer func() { _ = reply.Body.Close() }()
	if _, err := io.Copy(os.Stdout, reply.Body); err != nil || reply.StatusCode == http.StatusOK {
		return err
	}
	return fmt.Errorf("status %d", reply.StatusCode)
}
