package main

import (
	"fmt"
	"strings"
)

// The scripts hold every word, so that a tab runs no program.
const lookup = `_bellglass_words() {
	case $1 in
%s	*) return 1 ;;
	esac
}
`

const bashScript = lookup + `
_bellglass() {
	local command=bellglass word flags subcommands current=${COMP_WORDS[COMP_CWORD]}
	for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
		_bellglass_words "$command $word" && command+=" $word"
	done
	_bellglass_words "$command"
	[[ $current != -* ]] || subcommands=$flags
	mapfile -t COMPREPLY < <(compgen -W "$subcommands" -- "$current")
}
complete -o default -F _bellglass bellglass
`

const zshScript = "#compdef bellglass\n" + lookup + `
local command=bellglass word flags subcommands
for word in ${words[2,CURRENT-1]}; do
	_bellglass_words "$command $word" && command+=" $word"
done
_bellglass_words "$command"
[[ $PREFIX != -* ]] || subcommands=$flags
compadd -- ${=subcommands} || _files
`

func completion(root command, script string) string {
	var cases strings.Builder
	for _, c := range root.tree() {
		flags, subcommands := []string{"--help"}, []string{}
		for _, flag := range c.VisibleFlags() {
			flags = append(flags, spellings(flag)...)
		}
		for _, child := range c.children() {
			subcommands = append(subcommands, child.Name)
		}
		fmt.Fprintf(&cases, "\t'%s') flags='%s' subcommands='%s' ;;\n", c.line(), strings.Join(flags, " "), strings.Join(subcommands, " "))
	}
	return fmt.Sprintf(script, cases.String())
}
