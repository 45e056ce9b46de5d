package audit

import "strings"

// textKind says where a value with no quotes ends.
type textKind int

const (
	// In prose a value ends with its word, and a header's with its line.
	prose textKind = iota
	// An argument that begins as NAME=VALUE is a value to its end.
	argument
	// In a script every value ends with its word, since commands may follow.
	script
)

// scanner reads one text from left to right. It remembers its searches, so
// that a text which repeats a form costs no more than its length.
type scanner struct {
	text     string
	kind     textKind
	searches []search
	// searched counts the bytes that the searches have read.
	searched int
	// quote is the one that is open at quotesRead, or zero.
	quote      byte
	quotesRead int
	// wordRead is the end of the last word that was read as a shell would.
	wordRead int
}

// search says that none of chars is in a span, which ends at one or with the text.
type search struct {
	chars string
	span
}

// next is the first place from start on that holds one of chars, or the text's end.
func (s *scanner) next(start int, chars string) int {
	for i := range s.searches {
		if known := &s.searches[i]; known.chars == chars {
			if start > known.end {
				known.span = span{start, s.search(start, len(s.text), chars)}
			} else if start < known.start {
				if found := s.search(start, known.start, chars); found < known.start {
					return found
				}
				known.start = start
			}
			return known.end
		}
	}
	found := s.search(start, len(s.text), chars)
	s.searches = append(s.searches, search{chars, span{start, found}})
	return found
}

func (s *scanner) search(start, end int, chars string) int {
	if i := strings.IndexAny(s.text[start:end], chars); i >= 0 {
		end = start + i
	}
	s.searched += end - start
	return end
}

// quoteAt is the quote that a shell has open there, or zero. Each line starts
// afresh, or an apostrophe in a comment would turn all that follows inside out.
func (s *scanner) quoteAt(at int) byte {
	for ; s.quotesRead < at; s.quotesRead++ {
		switch c := s.text[s.quotesRead]; {
		case c == '\n' || c == s.quote:
			s.quote = 0
		case c == '\\' && s.quote != '\'':
			s.quotesRead++
		case s.quote == 0 && (c == '"' || c == '\''):
			s.quote = c
		}
	}
	return s.quote
}

func startsQuoted(text string) bool {
	text = strings.TrimPrefix(text, `\`)
	return text != "" && (text[0] == '"' || text[0] == '\'')
}

// wordAt is the word that begins there, without its quotes.
func (s *scanner) wordAt(start int) span {
	text := s.text
	if !startsQuoted(text[start:]) {
		return span{start, s.next(start, wordEnds)}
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

// valueAt is the word that gives a name its value. A script's may have
// escapes and several parts, as in pa\&ss or me:'pass word'.
func (s *scanner) valueAt(name span, start int) span {
	text := s.text
	// Within a word that was spared, as in "$(command)", the quotes are not known.
	if s.kind == script && s.quoteAt(name.start) == 0 && start >= s.wordRead && (!startsQuoted(text[start:]) || text[start] != '\\') {
		s.wordRead = s.partsEnd(start)
		return unquoted(text, span{start, s.wordRead})
	}
	// A command within quotes has only these two forms beyond doubt.
	word := s.wordAt(start)
	if part := text[start:word.end]; word.start == start && (part == "$" || strings.HasSuffix(part, ":")) &&
		startsQuoted(text[word.end:]) && text[word.end] != s.quoteAt(name.start) {
		if closed := s.wordAt(word.end).end; closed < s.next(word.end, "\n") {
			return unquoted(text, span{start, closed + 1})
		}
	}
	return word
}

func (s *scanner) partsEnd(start int) int {
	text, end := s.text, s.shellWordEnd(start)
	for startsQuoted(text[end:]) {
		// One that its line does not close may end an earlier line's quote.
		closed := s.wordAt(end).end
		if end > start && closed >= s.next(end, "\n") {
			break
		}
		// Python's arguments, and no shell's word, go on with a comma.
		if end = min(closed+1, len(text)); strings.HasPrefix(text[end:], ",") {
			break
		}
		end = s.shellWordEnd(end)
	}
	return end
}

// unquoted leaves off the quotes around a word, those of $'text' too.
func unquoted(text string, word span) span {
	inner := text[word.start:word.end]
	if strings.HasPrefix(inner, "$'") {
		inner = inner[1:]
	}
	if len(inner) < 2 || !startsQuoted(inner[:1]) || inner[len(inner)-1] != inner[0] {
		return word
	}
	return span{word.end - len(inner) + 1, word.end - 1}
}

// shellWordEnd passes over what a backslash escapes.
func (s *scanner) shellWordEnd(end int) int {
	for ; end < len(s.text) && strings.IndexByte(shellWordEnds, s.text[end]) < 0; end++ {
		if s.text[end] == '\\' {
			end++
		}
	}
	return min(end, len(s.text))
}
