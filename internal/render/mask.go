package render

import "regexp"

var passwordAssignment = regexp.MustCompile(`(?i)(password=)\S+`)

// MaskSecrets replaces the passwords in a command, a connection string or SQL with asterisks.
// Call it where a user's text comes in, on the copy that is shown or stored.
func MaskSecrets(s string) string { return passwordAssignment.ReplaceAllString(s, "${1}***") }

// MaskWords is MaskSecrets for the words of a command line. Call it before quoting them.
func MaskWords(words []string) []string {
	masked := make([]string, len(words))
	for i, word := range words {
		masked[i] = MaskSecrets(word)
	}
	return masked
}
