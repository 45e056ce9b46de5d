package cli

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/urfave/cli/v2"

	"github.com/bellglass/bellglass/sandbox"
)

// diffOnTerminal takes the whole diff first, so that a reader who lingers holds up no other call.
func diffOnTerminal(c *cli.Context, client *sandbox.Client, options sandbox.DiffOptions) error {
	patch, err := os.CreateTemp("", "bellglass-diff")
	if err != nil {
		return err
	}
	defer func() { _ = patch.Close() }()
	if err := os.Remove(patch.Name()); err != nil {
		return err
	}
	if options.NoBinary = true; !c.Bool("stat") {
		options.Patch = patch
	}
	changes, err := client.Diff(c.Context, c.Args().First(), options)
	if _, failed := patch.Seek(0, io.SeekStart); cmp.Or(err, failed) != nil {
		return cmp.Or(err, failed)
	}
	err = page(c, func(out io.Writer) error {
		if c.Bool("stat") {
			return printStat(out, changes)
		}
		return showPatch(out, patch, os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb")
	})
	printRemarks(c.App.ErrWriter, c.Args().First(), changes)
	return err
}

// page has $PAGER, or else less if there is one, show what write writes.
func page(c *cli.Context, write func(io.Writer) error) error {
	line, isSet := os.LookupEnv("PAGER")
	if _, err := exec.LookPath("less"); !isSet && err == nil {
		line = "less"
	}
	if line == "" {
		return write(c.App.Writer)
	}
	pager := exec.Command("sh", "-c", line)
	// less then shows colours, and leaves at once if all fits on the screen.
	pager.Env, pager.Stdout, pager.Stderr = append([]string{"LESS=FRX"}, os.Environ()...), c.App.Writer, c.App.ErrWriter
	input, err := pager.StdinPipe()
	if err = cmp.Or(err, pager.Start()); err != nil {
		return err
	}
	if err = write(input); errors.Is(err, syscall.EPIPE) { // the reader has quit
		err = nil
	}
	_ = input.Close()
	return cmp.Or(err, pager.Wait())
}

// showPatch escapes all that could hide text or drive the terminal. The sandbox
// cannot forge a header, since each of its lines comes after a mark of ours.
func showPatch(out io.Writer, patch io.Reader, inColour bool) error {
	const bold, red, green, cyan, reverse, plain = "\x1b[1m", "\x1b[31m", "\x1b[32m", "\x1b[36m", "\x1b[7m", "\x1b[m"
	lines, shown := bufio.NewReader(patch), bufio.NewWriter(out) // Flush reports write errors
	for inHunks := false; ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			if err == io.EOF {
				err = nil
			}
			return cmp.Or(err, shown.Flush())
		}
		inHunks = line[0] == '@' || inHunks && line[0] != 'd'
		colour := bold
		if inHunks {
			colour = map[byte]string{'@': cyan, '-': red, '+': green}[line[0]]
		}
		mark, unmark, end := reverse, plain+colour, plain
		if !inColour {
			colour, mark, unmark, end = "", "", "", ""
		}
		_, _ = shown.WriteString(colour)
		for line = strings.TrimSuffix(line, "\n"); line != ""; {
			r, size := utf8.DecodeRuneInString(line)
			if r == '\t' || strconv.IsPrint(r) && (r != utf8.RuneError || size > 1) {
				_, _ = shown.WriteString(line[:size])
			} else {
				_, _ = shown.WriteString(mark + strings.Trim(strconv.Quote(line[:size]), `"`) + unmark)
			}
			line = line[size:]
		}
		_, _ = shown.WriteString(end + "\n")
	}
}
