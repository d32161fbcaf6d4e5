package compare

import (
	"strings"
)

// tail keeps the end of a command's output, where the cause of a failure is.
type tail struct {
	kept []byte
	cut  bool
}

const tailBytes = 8 << 10

func (t *tail) Write(p []byte) (int, error) {
	t.cut = t.cut || len(t.kept)+len(p) > tailBytes
	t.kept = append(t.kept, p[max(len(p)-tailBytes, 0):]...)
	t.kept = t.kept[max(len(t.kept)-tailBytes, 0):]
	return len(p), nil
}

func (t *tail) report() string {
	switch text := strings.TrimRight(string(t.kept), "\n"); {
	case text == "":
		return ". It printed nothing."
	case t.cut:
		return ". Its output ended:\n" + text
	default:
		return ". Its output:\n" + text
	}
}
