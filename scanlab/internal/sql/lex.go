package sql

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/cacheprof/cacheprof/internal/script"
)

// maxText is many times what a table of MaxColumns columns needs.
const maxText = 1 << 20

type tokenKind int

const (
	end        tokenKind = iota
	word                 // a keyword or a bare name, in lower case
	quotedName           // "Name"
	number
	text   // a string constant
	symbol // anything else, such as punctuation or a bit string
)

// A token is a script.Token, decoded.
type token struct {
	kind   tokenKind
	value  string // without quotes and escapes
	source string // as it was written
}

func (t token) String() string {
	if t.kind == end {
		return "the end"
	}
	return fmt.Sprintf("%.40q", t.source)
}

// lex splits SQL into tokens, and leaves out blanks and comments.
func lex(s string) ([]token, error) {
	if len(s) > maxText {
		return nil, fmt.Errorf("the text is longer than %d bytes", maxText)
	}
	var tokens []token
	for {
		if s = strings.TrimLeftFunc(s, isBlank); s == "" {
			return tokens, nil
		}
		next, err := script.NextToken(s, script.Standard)
		if err != nil {
			return nil, fmt.Errorf("%.40q: %w", s, err)
		}
		if next.Kind == script.Word || next.Kind == script.Number {
			if blank := strings.IndexFunc(next.Text, isBlank); blank >= 0 {
				next.Text = next.Text[:blank]
			}
		}
		s = s[len(next.Text):]
		if next.Kind == script.Space || next.Kind == script.Comment {
			continue
		}
		t, err := decode(next)
		if err != nil {
			return nil, err
		}
		tokens = append(tokens, t)
	}
}

// isBlank includes the invisible characters that come with text pasted from a web page or a file.
// The server would take them for part of a name.
func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' }

// decode works out what a token stands for.
func decode(t script.Token) (token, error) {
	s := t.Text
	switch {
	case t.Kind == script.Word && strings.ContainsAny(s, "‘’“”"):
		return token{}, fmt.Errorf(`%.40s has a typographic quote; SQL takes ' around strings and " around names`, s)
	case t.Kind == script.Word:
		return token{word, clipName(foldName(s)), s}, nil
	case t.Kind == script.Number:
		return token{number, s, s}, nil
	case s == `""`:
		return token{}, errors.New(`the name "" is empty; a string goes in single quotes`)
	case s[0] == '"':
		return token{quotedName, clipName(strings.ReplaceAll(s[1:len(s)-1], `""`, `"`)), s}, nil
	case s[0] == '\'':
		return token{text, strings.ReplaceAll(s[1:len(s)-1], "''", "'"), s}, nil
	case t.Kind == script.String && (s[0] == 'e' || s[0] == 'E'):
		return token{text, escapePattern.ReplaceAllStringFunc(s[2:len(s)-1], unescape), s}, nil
	case t.Kind == script.String && s[0] == '$':
		delimiter := strings.Index(s[1:], "$") + 2
		return token{text, s[delimiter : len(s)-delimiter], s}, nil
	}
	return token{symbol, s, s}, nil
}

var escapePattern = regexp.MustCompile(`(?s)''|\\(?:[0-7]{1,3}|x[[:xdigit:]]{1,2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|.)`)

// unescape turns a match of escapePattern into what it stands for.
// A code that is no character, such as half of a surrogate pair, gives a NUL, which no text may hold.
func unescape(escape string) string {
	// The pattern admits only digits where these are parsed.
	switch c, digits := escape[1], escape[2:]; {
	case '0' <= c && c <= '7':
		code, _ := strconv.ParseUint(escape[1:], 8, 32)
		return string([]byte{byte(code)})
	case c == 'x' && digits != "":
		code, _ := strconv.ParseUint(digits, 16, 32)
		return string([]byte{byte(code)})
	case c == 'u' || c == 'U':
		code, _ := strconv.ParseUint(digits, 16, 32)
		if !utf8.ValidRune(rune(code)) {
			code = 0
		}
		return string(rune(code))
	}
	if i := strings.IndexByte("bfnrt", escape[1]); i >= 0 {
		return "\b\f\n\r\t"[i : i+1]
	}
	return escape[1:]
}

// foldName lowers ASCII letters only, as the server does in UTF-8.
func foldName(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}

// clipName shortens a name as the server does.
func clipName(name string) string {
	if len(name) <= maxNameBytes {
		return name
	}
	return strings.ToValidUTF8(name[:maxNameBytes], "")
}
