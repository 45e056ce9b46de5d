// Command bellglass inspects, installs and verifies the bellglass runtime.
package main

import (
	"os"

	"github.com/bellglass/bellglass/cmd/bellglass/internal/cli"
	"github.com/bellglass/bellglass/internal/heap"
)

func main() {
	heap.SpareTheStart()
	os.Exit(cli.Run(os.Args, os.Stdin, os.Stdout, os.Stderr))
}
