package proctree

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"
)

// Every descendant holds the pipe, so its end shows that none is left.
func TestTerminateLeavesNoChildOfAForkingShell(t *testing.T) {
	for _, prefix := range []string{"", "", "", "trap '' TERM;"} {
		output, theirs, _ := os.Pipe()
		shell := exec.Command("sh", "-c", prefix+`sleep 100 & echo; i=0; while [ $((i+=1)) -lt 200 ]; do sleep 100 & done; wait`)
		shell.Stdout = theirs
		if err := shell.Start(); err != nil {
			t.Fatal(err)
		}
		theirs.Close()
		_, _ = bufio.NewReader(output).ReadByte() // it is forking now

		Terminate(shell.Process.Pid, 50*time.Millisecond)
		_ = output.SetReadDeadline(time.Now().Add(time.Minute))
		if _, err := io.ReadAll(output); err != nil || shell.Wait() == nil {
			t.Errorf("%q: a descendant is left, or the shell ended by itself: %v", prefix, err)
		}
		output.Close()
	}
}
