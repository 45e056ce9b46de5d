package fault

import (
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// longestWord bounds what is compared and quoted, since a user chose it.
const longestWord = 80

// Quote shows a value in a message, cut short so that the hint after it stays.
func Quote(text string) string {
	if len(text) > longestWord {
		return strconv.Quote(strings.ToValidUTF8(text[:longestWord], "")) + "..."
	}
	return strconv.Quote(text)
}

// Nearest finds the candidate for which word is likely a slip.
func Nearest(word string, candidates []string) (string, bool) {
	if len(word) > longestWord {
		return "", false
	}
	best, bestDistance := "", min(max(2, len(word)/3)+1, len(word))
	for _, candidate := range candidates {
		if distance := levenshtein.ComputeDistance(strings.ToLower(word), candidate); distance < bestDistance {
			best, bestDistance = candidate, distance
		}
	}
	return best, best != ""
}

// Suggest is a hint that names the nearest candidate, or else fallback.
func Suggest(word string, candidates []string, fallback string) string {
	if near, found := Nearest(word, candidates); found {
		return "did you mean " + strconv.Quote(near) + "?"
	}
	return fallback
}

// SuggestOneOf is Suggest for a list short enough to show in full.
func SuggestOneOf(word string, candidates []string) string {
	return Suggest(word, candidates, "use one of "+strings.Join(candidates, ", "))
}
