package main

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
)

// maxShellState leaves half of the longest command to the sandbox's and a call's own.
const maxShellState = 1 << 20

// shellState is how a shell differs from the one that it began as.
type shellState struct {
	// Dir is empty if it is the same.
	Dir []byte
	// Env holds NAME=VALUE for a variable that was set, and NAME for one that was unset.
	Env list
}

// variables holds the entries of an environment, or of a shellState, by name.
type variables map[string]string

func newVariables(entries []string) variables {
	v := variables{}
	for _, entry := range entries {
		name, _, _ := strings.Cut(entry, "=")
		v[name] = entry
	}
	return v
}

func (v variables) list() list { return newList(slices.Sorted(maps.Values(v))) }

// keptShell takes in only what each call has changed. So calls side by side
// both count, and one that is killed changes nothing.
type keptShell struct {
	mu    sync.Mutex // guards the rest
	state shellState
	// lost is set if an earlier supervisor has died with the state.
	lost bool
}

func (k *keptShell) recall() (shellState, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.lost {
		k.lost = false
		return shellState{}, errors.New("the supervisor was killed, so the next line starts with no kept folder or variables")
	}
	return k.state, nil
}

func (k *keptShell) merge(changes shellState) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(changes.Dir) > 0 {
		k.state.Dir = changes.Dir
	}
	env := newVariables(slices.Concat(k.state.Env.items(), changes.Env.items())).list()
	if len(env) > maxShellState {
		return errors.New("the variables would take more than 1 MiB")
	}
	k.state.Env = env
	return nil
}
