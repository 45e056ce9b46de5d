// Command api prints a package's exported API, one promise a line, or checks
// that the package still keeps every promise in such a file.
package main

import (
	"errors"
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
)

func main() {
	released := flag.String("released", "", "fail if the package lacks a line of `FILE`")
	flag.Parse()
	if err := run(flag.Arg(0), *released); err != nil {
		fmt.Fprintln(os.Stderr, "api:", err)
		os.Exit(1)
	}
}

func run(folder, releasedFile string) error {
	current, err := load(folder)
	if err != nil {
		return err
	}
	if releasedFile == "" {
		_, err := fmt.Println(strings.Join(current, "\n"))
		return err
	}
	released, err := os.ReadFile(releasedFile)
	if err != nil {
		return err
	}
	if lost := broken(strings.Split(strings.TrimSpace(string(released)), "\n"), current); len(lost) > 0 {
		return fmt.Errorf("%s has changed or lost what was released:\n\t%s\nPut it back. If users gain by the break, take the line out of %s and give the upgrade step in CHANGELOG.md",
			folder, strings.Join(lost, "\n\t"), releasedFile)
	}
	return nil
}

func broken(released, current []string) []string {
	return slices.DeleteFunc(released, func(line string) bool { return slices.Contains(current, line) })
}

// load reads the package as the compiler exports it.
func load(folder string) ([]string, error) {
	list := exec.Command("go", "list", "-deps", "-export", "-f", "{{.ImportPath}}\t{{.Export}}", folder)
	list.Stderr = os.Stderr
	listing, err := list.Output()
	if err != nil {
		return nil, errors.New("cannot compile " + folder)
	}
	// The package itself is listed last.
	var path string
	exports := map[string]string{}
	for line := range strings.Lines(string(listing)) {
		var file string
		path, file, _ = strings.Cut(strings.TrimSpace(line), "\t")
		exports[path] = file
	}
	open := func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) }
	pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", open).Import(path)
	if err != nil {
		return nil, err
	}
	return promises(pkg), nil
}
