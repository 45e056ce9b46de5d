# An example policy for bellglass's validator. See ../policy.md.
package bellglass

decision := {"allow": count(reasons) == 0, "reasons": reasons}

workspace := "/workspace"

max_limit := 1000

# Every word of the command, so also those of a script given to `sh -c`.
words contains word if {
	some arg in array.slice(input.args, 1, count(input.args))
	some word in regex.split(`[\s"';&|<>()=]+`, arg)
}

reasons contains sprintf("--limit may be at most %d, not %s", [max_limit, found[1]]) if {
	some found in regex.find_all_string_submatch_n(`--limit[=\s]+(\S+)`, concat(" ", input.args), -1)
	not small(found[1])
}

reasons contains sprintf("%s climbs out of %s", [word, workspace]) if {
	some word in words
	".." in split(word, "/")
	not stays_inside(absolute(word))
}

small(text) if {
	regex.match(`^[0-9]+$`, text)
	to_number(text) <= max_limit
}

absolute(path) := path if startswith(path, "/")

else := concat("/", [input.cwd, path])

# No prefix of the path may hold more steps up than down.
stays_inside(path) if {
	startswith(path, concat("", [workspace, "/"]))
	steps := [step(part) | some part in split(trim_prefix(path, workspace), "/")]
	every i, _ in steps {
		sum(array.slice(steps, 0, i + 1)) >= 0
	}
}

step(part) := -1 if part == ".."

else := 0 if part in {"", "."}

else := 1
