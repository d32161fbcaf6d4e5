package plain

import "testing"

func TestControlCharactersAreSpelledOut(t *testing.T) {
	const hostile = "größer\x1b[2J\r\n\tnext\u202e\xff"
	if got, want := Text(hostile), `größer\x1b[2J\r\n\tnext\u202e`+"\ufffd"; got != want {
		t.Errorf("Text = %q, want %q", got, want)
	}
	if got, want := Lines(hostile), `größer\x1b[2J`+"\n    next"+`\u202e`+"\ufffd"; got != want {
		t.Errorf("Lines = %q, want %q", got, want)
	}
}
