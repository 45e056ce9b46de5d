package gitrepo

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

var hookNames = strings.Fields(`applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg commit-msg
	post-commit pre-rebase post-checkout post-merge pre-push pre-receive update proc-receive post-receive post-update
	reference-transaction push-to-checkout pre-auto-gc post-rewrite sendemail-validate post-index-change`)

// commandKeys are the settings, of any section, whose value is a command line.
var commandKeys = strings.Fields(`fsmonitor clean smudge process textconv command cmd driver external editor pager sshcommand askpass helper program
	alternaterefscommand defaultkeycommand difffilter gitproxy uploadpack receivepack packobjectshook update
	tocmd cccmd headercmd sendmailcmd smtpserver tunnel browser`)

// interpreters take a script as their first argument, and may have a version after their name.
var interpreters = strings.Fields(`. source sh bash dash zsh ksh fish python node deno bun perl ruby php lua`)

// hooks protects a folder of them, and what its links lead to.
func (s *survey) hooks(from, path string) {
	dir := s.follow(from, path)
	// Husky's hooks only call those of the folder above.
	if filepath.Base(dir) == "_" {
		s.hooks(from, filepath.Dir(dir))
	}
	if strings.HasPrefix(from+"/", strings.TrimSuffix(dir, "/")+"/") { // all the work would be read-only
		for _, name := range hookNames {
			s.protect(dir, name)
		}
		return
	}
	s.protect(from, path)
	names, _ := s.files.ReadDir(dir)
	for _, name := range names {
		if _, isLink := s.files.Readlink(filepath.Join(dir, name)); isLink {
			s.protect(dir, name)
		}
	}
}

// config protects what a config names. Its includes count from the folder from.
func (s *survey) config(file, from, gitDir, top string) {
	if !s.first("config", file, from+"\x00"+top) {
		return
	}
	content, err := s.files.ReadFile(file)
	if err != nil && !isAbsent(err) && !errors.Is(err, fs.ErrPermission) && file != "/dev/null" {
		s.err = err
	}
	for _, set := range parseConfig(content) {
		switch {
		case set.value == "":
		case set.key == "path" && (set.section == "include" || set.section == "includeif"):
			for _, path := range s.expand(set.value) {
				s.config(s.protect(from, path), s.follow(from, path[:strings.LastIndex(path, "/")+1]), gitDir, top)
			}
		case set.section == "core" && set.key == "hookspath":
			for _, path := range s.expand(set.value) {
				s.hooks(top, path)
			}
		case set.section == "core" && set.key == "worktree":
			s.workingFolder(s.follow(gitDir, set.value))
		case set.section == "alias":
			// Its bare words are mostly what it works on.
			if command, runs := strings.CutPrefix(set.value, "!"); runs {
				s.scripts(top, command, false)
			}
		case slices.Contains(commandKeys, set.key), set.section == "pager", set.key == "path" && strings.HasSuffix(set.section, "tool"):
			s.scripts(top, set.value, true)
		}
	}
}

// scripts protects a command line's program, even a missing one, and the files that its arguments name.
func (s *survey) scripts(top, command string, bareWords bool) {
	awaitsScript := false
	for i, word := range strings.FieldsFunc(command, func(r rune) bool { return strings.ContainsRune(" \t\n'\"!;|&()`", r) }) {
		isScript := awaitsScript
		awaitsScript = awaitsScript && word[0] == '-' || isInterpreter(filepath.Base(word))
		// PATH finds a program with no slash.
		if !strings.Contains(word, "/") && (i == 0 || !bareWords && !isScript) || !s.first("script", top, strconv.FormatBool(i == 0)+word) {
			continue
		}
		for _, path := range s.expand(word) {
			resolved, _ := Follow(s.files, top, path)
			if _, err := s.files.ReadDir(resolved); errors.Is(err, syscall.ENOTDIR) || i == 0 && isAbsent(err) {
				s.protect(top, path)
			}
		}
	}
}

func isInterpreter(name string) bool {
	return slices.Contains(interpreters, name) || slices.Contains(interpreters, strings.TrimRight(name, "0123456789."))
}

// expand tries each folder that could be the home which "~" stands for.
func (s *survey) expand(path string) (paths []string) {
	if !strings.HasPrefix(path, "~") {
		return []string{path}
	}
	_, rest, _ := strings.Cut(path, "/")
	for home := filepath.Dir(s.folder); home != "/"; home = filepath.Dir(home) {
		paths = append(paths, home+"/"+rest)
	}
	return append(paths, s.folder+"/"+rest)
}
