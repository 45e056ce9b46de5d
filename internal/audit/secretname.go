package audit

import (
	"slices"
	"strings"
)

var (
	// secretEndings count at the end of any word, as in PGPASSWORD.
	secretEndings = []string{
		"TOKEN", "SECRET", "SECRETS", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "CREDENTIALS",
		"APIKEY", "ACCESSKEY", "SECRETKEY", "PRIVATEKEY", "AUTHKEY", "AUTHORIZATION", "COOKIE",
	}
	// secretWords count only whole: they also end MONKEY and BYPASS.
	secretWords = []string{"KEY", "KEYS", "PASS", "PWD", "PAT", "AUTH", "CREDS", "JWT", "BEARER", "DSN", "SIG", "SIGNATURE"}
	// aboutSecrets end a name that only tells of a secret, as TOKEN_FILE does.
	aboutSecrets = []string{
		"FILE", "PATH", "DIR", "SOCK", "URL", "URI", "ENDPOINT", "HOST", "PORT", "USER", "USERNAME", "NAME", "ID",
		"TYPE", "MODE", "METHOD", "LIMIT", "LENGTH", "TTL", "ENABLED", "STDIN", "HELPER",
	}
)

// maxName is more than any real name of a variable, flag or header needs.
const maxName = 128

// looksSecret judges the name of a variable, a flag, a header or a parameter.
func looksSecret(name string) bool {
	words := wordsOf(name)
	if len(words) == 0 || name == "PWD" || slices.Contains(aboutSecrets, words[len(words)-1]) {
		return false
	}
	return slices.ContainsFunc(words, func(word string) bool {
		return slices.Contains(secretWords, word) ||
			slices.ContainsFunc(secretEndings, func(ending string) bool { return strings.HasSuffix(word, ending) })
	})
}

// wordsOf splits API_KEY, api-key2 and apiKey alike, into upper case.
func wordsOf(name string) (words []string) {
	name = name[max(len(name)-maxName, 0):]
	for start, i := 0, 0; i <= len(name); i++ {
		isLetter := i < len(name) && (isLower(name[i]) || isUpper(name[i]))
		if isLetter && (i == start || !isUpper(name[i]) || !isLower(name[i-1])) {
			continue
		}
		if i > start {
			words = append(words, strings.ToUpper(name[start:i]))
		}
		if start = i; !isLetter {
			start++
		}
	}
	return words
}

func isLower(c byte) bool { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool { return 'A' <= c && c <= 'Z' }

func inName(c byte) bool {
	return isLower(c) || isUpper(c) || '0' <= c && c <= '9' || c == '_' || c == '-'
}
