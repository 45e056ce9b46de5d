package audit

import (
	"slices"
	"strings"
)

// span is the bytes of a text from start up to end.
type span struct{ start, end int }

const (
	// wordEnds end a value with no quotes, in a script, a query or a list.
	wordEnds = " \t\r\n\"'`;&|,()<>"
	// maxValue bounds the search for a value's end. Nothing past it is ever logged.
	maxValue = 2 * maxCommandArgs
)

// secretsByForm finds, in the first limit bytes of text, the starts of values
// that their surroundings give away. It uses no regular expression, since to
// compile one would cost every start time and every idle shim memory.
func secretsByForm(text string, limit int) (found []span) {
	text = text[:min(len(text), limit+maxValue)]
	for i := 0; i < min(len(text), limit); {
		end := i
		for end < len(text) && inName(text[end]) {
			end++
		}
		if end == i {
			i++
			continue
		}
		value := valueAfter(text, span{i, end})
		if i = end; value.end > value.start {
			found, i = append(found, value), value.end
		}
	}
	return found
}

// valueAfter returns the secret that follows a name, or else an empty span.
func valueAfter(text string, at span) span {
	name, rest := text[at.start:at.end], text[at.end:]
	if strings.HasPrefix(rest, "://") {
		return urlPassword(text, at.end+len("://"))
	}
	// A key of JSON or Python, perhaps in a shell's quotes.
	afterQuote := strings.TrimLeft(rest, `\"'`)
	sign := strings.TrimLeft(afterQuote, " ")
	if sign == "" {
		return span{}
	}
	isFlag, afterSign := name[0] == '-', strings.TrimLeft(sign[1:], " \t")
	valueAt, quotedName := len(text)-len(afterSign), len(afterQuote) < len(rest)
	switch {
	case isFlag && rest[0] == ' ':
		return flagValue(name, text, wordAt(text, len(text)-len(sign)))
	case isFlag && rest[0] == '=' && takesLogin(name):
		return flagValue(name, text, wordAt(text, at.end+1))
	case sign[0] != '=' && sign[0] != ':' || afterSign == "" || !looksSecret(name):
	case sign[0] == '=' && (afterSign[0] == '=' || len(afterSign)+1 < len(rest) && !startsQuoted(afterSign)):
		// A comparison, an empty value, or a program's own expression.
	case sign[0] == '=' || quotedName && startsQuoted(afterSign):
		return plausible(name, text, wordAt(text, valueAt))
	case isHeader(name, at.start == 0 || rest[1] == ' '):
		return headerValue(text, at.start, valueAt)
	}
	return span{}
}

func takesLogin(flag string) bool {
	return slices.Contains([]string{"-u", "-U", "--user", "--proxy-user"}, flag)
}

// flagValue is the secret part of the word that follows a flag.
func flagValue(flag, text string, word span) span {
	value := text[word.start:word.end]
	if takesLogin(flag) {
		// The same flags take UID:GID.
		if user, password, _ := strings.Cut(value, ":"); strings.Trim(user+password, "0123456789") != "" && password != "" {
			return literal(text, span{word.end - len(password), word.end})
		}
	} else if strings.HasPrefix(flag, "-") && !strings.HasPrefix(flag, "--no-") && !strings.HasPrefix(value, "-") && looksSecret(flag) {
		return plausible(flag, text, word)
	}
	return span{}
}

// plausible spares `sort --key=2` and `sorted(key=len)`.
func plausible(name, text string, at span) span {
	value := text[at.start:at.end]
	if strings.TrimLeft(name, "-") == "key" && (len(value) < 8 || !strings.ContainsAny(value, "0123456789")) {
		return span{}
	}
	return literal(text, at)
}

// literal spares a shell's $NAME and $(command), which are no secrets, and
// whose masking would hide what ran.
func literal(text string, at span) span {
	value := text[at.start:at.end]
	if name, isReference := strings.CutPrefix(value, "$"); isReference && (at.start == 0 || text[at.start-1] != '\'') {
		if name == "" || name[0] == '(' || name[0] == '{' || strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789") == "" {
			return span{}
		}
	}
	return at
}

func startsQuoted(text string) bool {
	text = strings.TrimPrefix(text, `\`)
	return text != "" && (text[0] == '"' || text[0] == '\'')
}

// wordAt is the word that begins there, without its quotes.
func wordAt(text string, start int) span {
	if !startsQuoted(text[start:]) {
		return span{start, start + lengthUpTo(text[start:], wordEnds)}
	}
	quote := text[start : start+1]
	if quote == `\` {
		quote = text[start : start+2]
	}
	start += len(quote)
	end := start
	for end < len(text) && !strings.HasPrefix(text[end:], quote) {
		if text[end] == '\\' && quote == `"` {
			end++
		}
		end++
	}
	return span{start, min(end, len(text))}
}

func lengthUpTo(text, ends string) int {
	if i := strings.IndexAny(text, ends); i >= 0 {
		return i
	}
	return len(text)
}

// isHeader tells "X-Api-Key: 1" from "token: not found" and "auth-service:80".
func isHeader(name string, standsAsOne bool) bool {
	return strings.EqualFold(name, "cookie") || strings.HasSuffix(strings.ToLower(name), "authorization") ||
		standsAsOne && strings.Contains(name, "-") && isUpper(name[0]) ||
		standsAsOne && (strings.HasPrefix(name, "x-") || strings.HasSuffix(name, "-key") || strings.HasSuffix(name, "-token"))
}

// headerValue leaves a scheme such as Bearer to be read.
func headerValue(text string, nameAt, start int) span {
	for _, scheme := range []string{"bearer ", "basic ", "token ", "digest ", "negotiate "} {
		if rest := text[start:]; len(rest) > len(scheme) && strings.EqualFold(rest[:len(scheme)], scheme) {
			start += len(scheme)
		}
	}
	switch {
	case startsQuoted(text[start:]):
		return literal(text, wordAt(text, start))
	case nameAt > 0 && startsQuoted(text[nameAt-1:]):
		return literal(text, span{start, start + lengthUpTo(text[start:], text[nameAt-1:nameAt]+"\r\n")})
	}
	return literal(text, span{start, start + lengthUpTo(text[start:], "\r\n")})
}

// urlPassword reads the authority that begins at start. A long user with no
// password is a token, as Git's hosts take them.
func urlPassword(text string, start int) span {
	const leastToken = 16
	word := text[start:]
	word = word[:lengthUpTo(word, " \t\r\n\"'")]
	authority := word[:lengthUpTo(word, "/")]
	at := strings.LastIndexByte(authority, '@')
	user, password, hasPassword := strings.Cut(authority[:max(at, 0)], ":")
	if _, port, hasPort := strings.Cut(authority, ":"); at < 0 && hasPort && authority[0] != '[' && port != "" && strings.Trim(port, "0123456789") != "" {
		// No port, so a password with a slash that nobody escaped.
		at = strings.IndexByte(word, '@')
		user, password, hasPassword = strings.Cut(word[:max(at, 0)], ":")
	}
	switch {
	case len(user) >= leastToken && (!hasPassword || password == "" || password == "x-oauth-basic"):
		return literal(text, span{start, start + len(user)})
	case hasPassword:
		return literal(text, span{start + at - len(password), start + at})
	}
	return span{}
}
