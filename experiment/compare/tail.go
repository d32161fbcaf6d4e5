package compare

import (
	"io"
	"math"
	"os"
	"strings"

	"github.com/cacheprof/cacheprof/internal/render"
)

// tail keeps the end of a command's output, where the cause of a failure is.
type tail struct {
	kept []byte
	cut  bool
}

const tailBytes = 8 << 10

func tailOf(file *os.File) *tail {
	var t tail
	_, _ = io.Copy(&t, io.NewSectionReader(file, 0, math.MaxInt64)) // what could be read is better than nothing
	return &t
}

func (t *tail) Write(p []byte) (int, error) {
	t.cut = t.cut || len(t.kept)+len(p) > tailBytes
	t.kept = append(t.kept, p[max(len(p)-tailBytes, 0):]...)
	t.kept = t.kept[max(len(t.kept)-tailBytes, 0):]
	return len(p), nil
}

func (t *tail) append(other *tail) {
	_, _ = t.Write(other.kept)
	t.cut = t.cut || other.cut
}

// report ends a sentence about a failure, and adds what the stream held.
func (t *tail) report(stream string) string {
	switch text := render.MaskSecrets(strings.TrimRight(string(t.kept), "\n")); {
	case text == "":
		return ". Its " + stream + " was empty."
	case t.cut:
		return ". Its " + stream + " ended:\n" + text
	default:
		return ". Its " + stream + ":\n" + text
	}
}
