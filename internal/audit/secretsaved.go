package audit

import (
	"cmp"
	"maps"
	"slices"
)

// SavedSecrets go with saved processes, which hold the values on and start no program that would show them again.
type SavedSecrets struct {
	Given []SavedSecret `json:"given,omitempty"`
	Own   []SavedSecret `json:"own,omitempty"`
}

// SavedSecret is the start of a value, as bytes since it need not be UTF-8.
type SavedSecret struct {
	Head   []byte `json:"head"`
	Length int    `json:"length"`
}

// Save returns all that is known, oldest first.
func (s *Secrets) Save() SavedSecrets {
	if s == nil {
		return SavedSecrets{}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return SavedSecrets{s.given.save(), s.own.save()}
}

// Load adds what Save returned.
func (s *Secrets) Load(saved SavedSecrets) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.given.load(saved.Given)
	s.own.load(saved.Own)
}

func (l *secretList) save() (saved []SavedSecret) {
	for _, known := range slices.SortedFunc(maps.Keys(l.seen), func(a, b secret) int { return cmp.Compare(l.seen[a], l.seen[b]) }) {
		saved = append(saved, SavedSecret{[]byte(known.head), known.length})
	}
	return saved
}

func (l *secretList) load(saved []SavedSecret) {
	for _, known := range saved {
		l.note(secret{string(known.Head), known.Length})
	}
}
