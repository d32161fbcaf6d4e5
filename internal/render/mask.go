package render

import "regexp"

var passwordAssignment = regexp.MustCompile(`(?i)(password=)\S+`)

// MaskSecrets replaces the passwords in a command, a connection string or SQL with asterisks.
// Call it where a user's text comes in, on the copy that is shown or stored.
func MaskSecrets(s string) string { return passwordAssignment.ReplaceAllString(s, "${1}***") }
