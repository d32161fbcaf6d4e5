package control

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

type switchLog struct{ strings.Builder }

func (d *switchLog) Enable() error  { _, err := d.WriteString("+"); return err }
func (d *switchLog) Disable() error { _, err := d.WriteString("-"); return err }

// serve returns a letter for each thing that the input caused, and the acknowledgements.
func serve(t *testing.T, input string) (did, acks string) {
	commands, err := os.Create(filepath.Join(t.TempDir(), "commands"))
	if err == nil {
		_, err = commands.WriteAt([]byte(input), 0)
	}
	reader, writer, pipeErr := os.Pipe()
	if err := errors.Join(err, pipeErr); err != nil {
		t.Fatal(err)
	}
	defer reader.Close()

	var d switchLog
	var server sync.WaitGroup
	server.Go(func() {
		channel := Channel{commands, writer}
		channel.Serve(&d, func() { d.WriteString(".") }, func(error) { d.WriteString("?") })
		channel.Close()
	})
	answer, _ := io.ReadAll(reader) // a short answer fails the test
	server.Wait()
	return d.String(), string(answer)
}

func TestServe(t *testing.T) {
	did, acks := serve(t, "\ufeffenable\n\x00ping\n\n DISABLE \r\nsnapshot\nstop")
	if did != "+-?-." || acks != strings.Repeat("ack\n", 5) {
		t.Errorf("did %q, answered %q", did, acks)
	}
}

func FuzzServe(f *testing.F) {
	f.Add("enable\ndisable\r\n\x00stop")
	f.Fuzz(func(t *testing.T, input string) {
		did, acks := serve(t, input)
		if answered := strings.Count(acks, "\n"); answered > strings.Count(input, "\n")+1 || len(did) > 2*answered {
			t.Errorf("did %q, answered %q", did, acks)
		}
	})
}

func TestOpenRefusesBadSyntax(t *testing.T) {
	for _, spec := range []string{"", "fifo", "fifo:", "fifo:a,", "fifo:a,a", "fd:three", "pipe:a"} {
		if _, err := Open(spec); !errors.Is(err, ErrSyntax) {
			t.Errorf("%q: %v", spec, err)
		}
	}
}
