package audit

import (
	"slices"
	"strings"
)

// span is the bytes of a text from start up to end.
type span struct{ start, end int }

const (
	shellWordEnds = " \t\r\n\"'`;&|()<>"
	// wordEnds end a value with no quotes, in a script, a query or a list.
	wordEnds = shellWordEnds + ","
	digits   = "0123456789"
	// maxValue bounds the search for a value's end. Nothing past it is ever logged.
	maxValue = 2 * maxCommandArgs
)

// secretsByForm finds, in the first limit bytes of text, the starts of values
// that their surroundings give away. It uses no regular expression, since to
// compile one would cost every start time and every idle shim memory.
func secretsByForm(text string, kind textKind, limit int) []span {
	s := scanner{text: text[:min(len(text), limit+maxValue)], kind: kind}
	return s.secrets(limit)
}

func (s *scanner) secrets(limit int) (found []span) {
	text := s.text
	for i := 0; i < min(len(text), limit); {
		end := i
		for end < len(text) && inName(text[end]) {
			end++
		}
		if end == i {
			i++
			continue
		}
		value := s.valueAfter(span{i, end})
		if i = end; value.end > value.start {
			found, i = append(found, value), value.end
		}
	}
	return found
}

// valueAfter returns the secret that follows a name, or else an empty span.
func (s *scanner) valueAfter(at span) span {
	text := s.text
	name, rest := text[at.start:at.end], text[at.end:]
	if strings.HasPrefix(rest, "://") {
		return s.urlPassword(at)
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
		if !takesLogin(name) && !looksSecret(name) {
			return span{}
		}
		for strings.HasPrefix(sign, "\\\n") { // the line goes on
			sign = strings.TrimLeft(sign[2:], " \t")
		}
		return s.flagValue(name, s.valueAt(at, len(text)-len(sign)))
	case isFlag && rest[0] == '=' && takesLogin(name):
		return s.flagValue(name, s.assigned(at, at.end+1))
	case sign[0] != '=' && sign[0] != ':' || afterSign == "" || !looksSecret(name):
	case sign[0] == '=' && (afterSign[0] == '=' || len(afterSign)+1 < len(rest) && !startsQuoted(afterSign)):
		// A comparison, an empty value, or a program's own expression.
	case sign[0] == '=' || quotedName && startsQuoted(afterSign):
		return s.plausible(name, s.assigned(at, valueAt))
	case isHeader(name, at.start == 0 || rest[1] == ' ' || endsInHeaderFlag(text[:at.start])):
		return s.headerValue(at.start, valueAt)
	}
	return span{}
}

// assigned is the value that begins at start. No shell parts an argument such
// as --password=a&b, but a query or a program's own text has more after a value.
func (s *scanner) assigned(name span, start int) span {
	isSetting := s.kind == argument && start == name.end+1 && s.next(0, wordEnds+"?") >= start
	if isSetting && (s.text[0] == '-' || !startsQuoted(s.text[start:])) {
		return span{start, len(s.text)}
	} else if start == name.end+1 {
		return s.valueAt(name, start)
	}
	return s.wordAt(start)
}

func takesLogin(flag string) bool {
	return slices.Contains([]string{"-u", "-U", "--user", "--proxy-user"}, flag)
}

// flagValue is the secret part of the word that follows a flag.
func (s *scanner) flagValue(flag string, word span) span {
	value := s.text[word.start:word.end]
	if takesLogin(flag) {
		// The same flags take UID:GID.
		if colon := s.next(word.start, ":"); colon+1 < word.end && (!isNumber(s.text[word.start:colon]) || !isNumber(s.text[colon+1:word.end])) {
			return literal(s.text, unquoted(s.text, span{colon + 1, word.end}))
		}
	} else if strings.HasPrefix(flag, "-") && !strings.HasPrefix(flag, "--no-") && !strings.HasPrefix(value, "-") && looksSecret(flag) {
		return s.plausible(flag, word)
	}
	return span{}
}

// plausible spares `sort --key=2` and `sorted(key=len)`.
func (s *scanner) plausible(name string, at span) span {
	if strings.TrimLeft(name, "-") == "key" && (at.end-at.start < 8 || s.next(at.start, digits) >= at.end) {
		return span{}
	}
	return literal(s.text, at)
}

// literal spares a shell's $NAME and $(command), which are no secrets, and
// whose masking would hide what ran.
func literal(text string, at span) span {
	value := text[at.start:at.end]
	if name, isReference := strings.CutPrefix(value, "$"); isReference && (at.start == 0 || text[at.start-1] != '\'') {
		if name == "" || name[0] == '(' || name[0] == '{' || strings.TrimLeft(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789") == "" {
			return span{}
		}
	}
	return at
}

// isHeader tells "X-Api-Key: 1" from "token: not found" and "auth-service:80".
func isHeader(name string, standsAsOne bool) bool {
	return strings.EqualFold(name, "cookie") || strings.HasSuffix(strings.ToLower(name), "authorization") ||
		standsAsOne && strings.Contains(name, "-") && isUpper(name[0]) ||
		standsAsOne && (strings.HasPrefix(name, "x-") || strings.HasSuffix(name, "-key") || strings.HasSuffix(name, "-token"))
}

func endsInHeaderFlag(text string) bool {
	text = strings.TrimRight(text, `\"' =`)
	return strings.HasSuffix(text, " -H") || strings.HasSuffix(text, "--header")
}

// headerValue leaves a scheme such as Bearer to be read.
func (s *scanner) headerValue(nameAt, start int) span {
	text := s.text
	for _, scheme := range []string{"bearer ", "basic ", "token ", "digest ", "negotiate "} {
		if rest := text[start:]; len(rest) > len(scheme) && strings.EqualFold(rest[:len(scheme)], scheme) {
			start += len(scheme)
		}
	}
	ends := "\r\n"
	switch {
	case startsQuoted(text[start:]):
		return literal(text, s.wordAt(start))
	case s.kind == script && s.quoteAt(nameAt) == 0:
		if word := literal(text, span{start, s.next(start, shellWordEnds)}); word.end == word.start {
			return span{}
		}
		return span{start, s.partsEnd(start)}
	case nameAt > 0 && startsQuoted(text[nameAt-1:]):
		ends += text[nameAt-1 : nameAt]
	case s.kind == script:
		ends += string(s.quoteAt(nameAt))
	}
	return literal(text, span{start, s.next(start, ends)})
}

// urlEnd ends a URL at a quote only if that quote opened it: a password may hold one.
func (s *scanner) urlEnd(scheme span) int {
	// The name may be only the end of the scheme, as in git+https.
	const longestScheme = 32
	before := strings.TrimRight(s.text[max(scheme.start-longestScheme, 0):scheme.start], "abcdefghijklmnopqrstuvwxyz0123456789+.:-")
	end := s.next(scheme.end, " \t\r\n")
	if last := before[max(len(before)-1, 0):]; startsQuoted(last) {
		return min(end, s.next(scheme.end, last))
	}
	return end
}

// urlPassword reads the authority that follows a scheme. A long user with no
// password is a token, as Git's hosts take them.
func (s *scanner) urlPassword(scheme span) span {
	const leastToken = 16
	text, start, end := s.text, scheme.end+len("://"), s.urlEnd(scheme)
	authority := text[start:min(end, s.next(start, "/"))]
	at := strings.LastIndexByte(authority, '@')
	if _, port, hasPort := strings.Cut(authority, ":"); at < 0 && hasPort && authority[0] != '[' && !isNumber(port) && s.next(start, "@") < end {
		// No port, so a password with a slash that nobody escaped.
		at = s.next(start, "@") - start
	}
	user, password, hasPassword := strings.Cut(text[start:start+max(at, 0)], ":")
	switch {
	case len(user) >= leastToken && (!hasPassword || password == "" || password == "x-oauth-basic"):
		return literal(text, span{start, start + len(user)})
	case hasPassword:
		return literal(text, span{start + at - len(password), start + at})
	}
	return span{}
}

// isNumber holds for an empty text too.
func isNumber(text string) bool { return strings.TrimLeft(text, digits) == "" }
