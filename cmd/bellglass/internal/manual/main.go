// Command manual writes the CLI's man pages, shell completion and reference
// page, from the same definitions as its help.
package main

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	bellglass "github.com/bellglass/bellglass/cmd/bellglass/internal/cli"
)

func main() {
	var err error
	switch args := os.Args[1:]; len(args) {
	case 1:
		err = os.WriteFile(args[0], []byte(reference(rootOf(bellglass.App()))), 0o644)
	case 2:
		err = write(bellglass.App(), args[0], args[1])
	default:
		err = errors.New("usage: manual REFERENCE-FILE, or manual VERSION SHARE-FOLDER")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "manual:", err)
		os.Exit(1)
	}
}

// A command is one of the CLI's, with the words that lead to it.
type command struct {
	*cli.Command
	path []string
}

func rootOf(app *cli.App) command {
	return command{
		&cli.Command{Name: app.Name, Usage: app.Usage, Description: app.Description, Flags: app.Flags, Subcommands: app.Commands},
		[]string{app.Name},
	}
}

func (c command) line() string { return strings.Join(c.path, " ") }
func (c command) page() string { return strings.Join(c.path, "-") }

func (c command) arguments() string {
	if c.ArgsUsage == "" && len(c.children()) > 0 {
		return "COMMAND"
	}
	return c.ArgsUsage
}

func (c command) children() []command {
	var children []command
	for _, child := range c.VisibleCommands() {
		children = append(children, command{child, append(slices.Clip(c.path), child.Name)})
	}
	return children
}

func (c command) tree() []command {
	all := []command{c}
	for _, child := range c.children() {
		all = append(all, child.tree()...)
	}
	return all
}

// spellings are a flag's names as they are typed.
func spellings(flag cli.Flag) []string {
	var typed []string
	for _, name := range flag.Names() {
		typed = append(typed, "--"[:min(2, len(name))]+name)
	}
	return typed
}

func write(app *cli.App, version, share string) error {
	root := rootOf(app)
	fish, err := app.ToFishCompletion()
	if err != nil {
		return err
	}
	files := map[string][]byte{
		"bash-completion/completions/bellglass":    []byte(completion(root, bashScript)),
		"zsh/vendor-completions/_bellglass":        []byte(completion(root, zshScript)),
		"fish/vendor_completions.d/bellglass.fish": []byte(fish),
	}
	for _, c := range root.tree() {
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		if _, err := packer.Write([]byte(manPage(c, version))); errors.Join(err, packer.Close()) != nil {
			return fmt.Errorf("cannot compress the page of %s", c.line())
		}
		files["man/man1/"+c.page()+".1.gz"] = packed.Bytes()
	}
	for name, content := range files {
		path := filepath.Join(share, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o644)); err != nil {
			return err
		}
	}
	return nil
}
