package browser

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

// patience bounds every wait. It is long because tests share their machine.
const patience = 2 * time.Minute

// devtools speaks Chromium's DevTools protocol over a pair of pipes, so that no port is opened.
type devtools struct {
	t        testing.TB
	commands *os.File
	replies  *os.File
	reader   *bufio.Reader
	lastID   int
	session  string
}

type params map[string]any

// message is a reply to a command, or an event.
type message struct {
	ID     int
	Result json.RawMessage
	Error  *struct{ Message string }
	Method string
	Params json.RawMessage
}

// launch starts a browser that ends with the test.
func launch(t testing.TB) *devtools {
	t.Helper()
	cmd := exec.Command("chromium", "--headless", "--remote-debugging-pipe", "--user-data-dir="+t.TempDir(),
		"--disable-gpu", "--disable-dev-shm-usage", "--disable-extensions", "--no-first-run",
		"--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--host-resolver-rules=MAP * ~NOTFOUND")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox") // Chromium won't start as root otherwise.
	}
	theirCommands, commands := pipe(t)
	replies, theirReplies := pipe(t)
	defer theirCommands.Close()
	defer theirReplies.Close()
	cmd.ExtraFiles = []*os.File{theirCommands, theirReplies}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// With a pipe for its log, Wait also waits for the browser's own children.
	var log strings.Builder
	cmd.Stderr = &log
	cmd.WaitDelay = 10 * time.Second
	if err := cmd.Start(); err != nil {
		t.Fatalf("browser tests need chromium on PATH: %v", err)
	}
	t.Cleanup(func() {
		commands.Close() // The browser takes this as the order to quit.
		kill := time.AfterFunc(cmd.WaitDelay, func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) })
		defer kill.Stop()
		if err := cmd.Wait(); err != nil {
			t.Logf("chromium: %v\n%s", err, &log)
		}
	})
	return &devtools{t: t, commands: commands, replies: replies, reader: bufio.NewReader(replies)}
}

func pipe(t testing.TB) (r, w *os.File) {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close(); w.Close() })
	return r, w
}

// call runs a command and decodes its result into result, unless that is nil.
func (d *devtools) call(method string, arguments params, result any) {
	d.t.Helper()
	if err := d.exchange(method, arguments, result); err != nil {
		d.t.Fatalf("browser: %s: %v", method, err)
	}
}

func (d *devtools) exchange(method string, arguments params, result any) error {
	d.lastID++
	command, err := json.Marshal(struct {
		ID      int    `json:"id"`
		Session string `json:"sessionId,omitempty"`
		Method  string `json:"method"`
		Params  params `json:"params,omitempty"`
	}{d.lastID, d.session, method, arguments})
	if err != nil {
		return err
	}
	if _, err := d.commands.Write(append(command, 0)); err != nil {
		return err
	}
	if err := d.replies.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	for {
		data, err := d.reader.ReadBytes(0)
		if err != nil {
			return err
		}
		var m message
		if err := json.Unmarshal(data[:len(data)-1], &m); err != nil {
			return err
		}
		switch {
		case m.ID != d.lastID:
			d.judge(m)
		case m.Error != nil:
			return fmt.Errorf("refused: %s", m.Error.Message)
		case result != nil:
			return json.Unmarshal(m.Result, result)
		default:
			return nil
		}
	}
}

// judge fails the test on an event that a sound, offline page never causes.
func (d *devtools) judge(event message) {
	var details struct {
		Entry   struct{ Level string }
		Request struct{ URL string }
	}
	_ = json.Unmarshal(event.Params, &details) // Other events have other shapes.
	scheme, _, _ := strings.Cut(details.Request.URL, ":")
	switch {
	case event.Method == "Runtime.exceptionThrown", details.Entry.Level == "error":
		d.t.Errorf("the page has an error: %s", event.Params)
	case event.Method == "Page.javascriptDialogOpening":
		d.t.Fatalf("the page opened a dialog: %s", event.Params)
	case scheme != "" && scheme != "file" && scheme != "data":
		d.t.Errorf("the page asked the network for %s", details.Request.URL)
	}
}
