package main

import (
	"fmt"
	"strings"
)

var escapes = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "~", `\(ti`, "\n.", "\n\\&.")

// roff keeps text from being read as requests, and commands fit for pasting.
func roff(text string) string { return escapes.Replace("\n" + text)[1:] }

func manPage(c command, version string) string {
	var page strings.Builder
	add := func(format string, args ...any) { fmt.Fprintf(&page, format+"\n", args...) }
	add(`.TH %s 1 "" "bellglass %s"`, strings.ToUpper(c.page()), version)
	add(".nh\n.ad l\n.SH NAME\n%s \\- %s", roff(c.page()), roff(c.Usage))

	add(".SH SYNOPSIS\n.B %s\n[FLAG...] %s", roff(c.line()), roff(c.arguments()))

	if c.Description != "" {
		add(".SH DESCRIPTION")
	}
	for line := range strings.Lines(c.Description) {
		switch line = strings.TrimRight(line, "\n"); {
		case line == "":
			add(".PP")
		case strings.HasPrefix(line, " "):
			add(".EX\n%s\n.EE", roff(line))
		default:
			add("%s", roff(line))
		}
	}
	for i, flag := range c.VisibleFlags() {
		if i == 0 {
			add(".SH FLAGS")
		}
		names, usage, _ := strings.Cut(flag.String(), "\t")
		add(".TP\n\\fB%s\\fR\n%s", roff(names), roff(usage))
	}
	for i, child := range c.children() {
		if i == 0 {
			add(".SH COMMANDS")
		}
		add(".TP\n.BR %s (1)\n%s", roff(child.page()), roff(child.Usage))
	}
	if len(c.path) > 1 {
		add(".SH SEE ALSO\n.BR bellglass (1)")
	}
	return page.String()
}
