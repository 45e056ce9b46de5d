package main

import (
	"fmt"
	"strings"
)

const referenceIntro = "<!-- Generated from the commands' help by `make cli-reference`. -->\n\n# Command reference\n\n" +
	"`bellglass COMMAND --help` prints the same text. [Exit statuses](exit-statuses.md) have a page of their own.\n\n"

var markdown = strings.NewReplacer(`\`, `\\`, "*", `\*`, "_", `\_`, "<", `\<`, "[", `\[`, "|", `\|`, "`", "\\`", "$", `\$`).Replace

// reference is docs/cli.md.
func reference(root command) string {
	var page strings.Builder
	add := func(format string, args ...any) { fmt.Fprintf(&page, format+"\n", args...) }
	add("%s| Command | Use it to |\n| --- | --- |", referenceIntro)
	commands := root.tree()[1:]
	for _, c := range commands {
		add("| [`%s`](#%s) | %s |", strings.Join(c.path[1:], " "), c.page(), markdown(c.Usage))
	}
	for _, c := range commands {
		add("\n## %s\n\n```\n%s\n```\n", c.line(), strings.TrimSpace(c.line()+" [FLAG...] "+c.arguments()))
		add("%s%s.\n", strings.ToUpper(c.Usage[:1]), markdown(c.Usage[1:]))
		add("%s", description(c.Description))
		for i, flag := range c.VisibleFlags() {
			if i == 0 {
				add("\n| Flag | Effect |\n| --- | --- |")
			}
			names, usage, _ := strings.Cut(flag.String(), "\t")
			if once, _, repeats := strings.Cut(names, " [ "); repeats {
				names, usage = once, usage+" (may be repeated)"
			}
			usage = strings.TrimSuffix(usage, " (default: false)")
			add("| `%s` | %s |", strings.ReplaceAll(names, "|", `\|`), markdown(usage))
		}
	}
	return page.String()
}

// description turns the indented lines of a help text into blocks of code.
func description(text string) string {
	var lines []string
	wasCode := false
	for line := range strings.SplitSeq(text, "\n") {
		isCode := strings.HasPrefix(line, " ")
		if isCode != wasCode && line != "" && len(lines) > 0 && lines[len(lines)-1] != "" {
			lines = append(lines, "")
		}
		if wasCode = isCode; isCode {
			lines = append(lines, "  "+line)
		} else {
			lines = append(lines, markdown(line))
		}
	}
	return strings.Join(lines, "\n")
}
