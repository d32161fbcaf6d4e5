package render

import "testing"

func TestControlCharactersAreSpelledOut(t *testing.T) {
	const hostile = "größer\x1b[2J\r\n\tnext\u202e\xff"
	if got, want := Escape(hostile), `größer\x1b[2J\r\n\tnext\u202e`+"\ufffd"; got != want {
		t.Errorf("Escape = %q, want %q", got, want)
	}
	if got, want := EscapeLines(hostile), `größer\x1b[2J`+"\n    next"+`\u202e`+"\ufffd"; got != want {
		t.Errorf("EscapeLines = %q, want %q", got, want)
	}
}
