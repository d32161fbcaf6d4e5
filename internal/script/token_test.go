package script

import (
	"slices"
	"strings"
	"testing"
)

func tokensOf(text string, quoting Quoting) (tokens []Token, err error) {
	for text != "" {
		token, err := NextToken(text, quoting)
		if err != nil {
			return tokens, err
		}
		tokens = append(tokens, token)
		text = text[len(token.Text):]
	}
	return tokens, nil
}

func TestTokens(t *testing.T) {
	for kind, texts := range map[Kind][]string{
		Space:      {"\t\r\n\f\v", "-- it's"},
		Comment:    {"/**/", "/*/ /* ' */ **/"},
		Word:       {"e", "größe", "a$b$", "_1"},
		QuotedName: {`"a""\"`, `u&"\0041"`},
		Number:     {"1", "1.", ".5", "1.5e-3", "1E+3", "0xFE", "1_000", "1x"},
		String:     {"''", `'a''\'`, `E'\''`, "b'1'", "X'f'", "n'a'", `U&'\0041'`, "$$'$$", "$a$ $b$a$"},
		Parameter:  {"$12"},
		Symbol:     {"$", "::", ">=", ".", `\`},
	} {
		for _, text := range texts {
			if got, err := NextToken(text, Standard); err != nil || got != (Token{kind, text}) {
				t.Errorf("%q: got %+v, %v, want all of it as kind %d", text, got, err, kind)
			}
		}
	}
	for text, want := range map[string][]string{
		"1..9":   {"1", "..", "9"},
		"0xE+1":  {"0xE", "+", "1"},
		"a=-1":   {"a", "=", "-", "1"},
		"date''": {"date", "''"},
		"u&1":    {"u", "&", "1"},
		"--\r;":  {"--", "\r", ";"},
	} {
		got, err := tokensOf(text, Standard)
		if err != nil || !slices.EqualFunc(got, want, func(token Token, text string) bool { return token.Text == text }) {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
}

// Every token has some text, and is the same token when it stands alone.
func FuzzNextToken(f *testing.F) {
	f.Add(strings.Join(whole, ";"), false)
	f.Add(`'\'' n'\'' b'\' 1e+`, true)
	f.Fuzz(func(t *testing.T, text string, backslash bool) {
		quoting := Standard
		if backslash {
			quoting = Backslash
		}
		for text != "" {
			token, err := NextToken(text, quoting)
			if err != nil {
				return
			}
			if token.Text == "" {
				t.Fatalf("%q starts with an empty token", text)
			}
			if again, err := NextToken(token.Text, quoting); err != nil || again != token {
				t.Fatalf("%+v alone gives %+v, %v", token, again, err)
			}
			text = text[len(token.Text):]
		}
	})
}
