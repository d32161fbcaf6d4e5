package experiment

import (
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cacheprof/cacheprof/results"
)

// unsavedRun begins a run of one arm, with a profile for its row and one for its study.
// Each profile holds only the arm's name.
func unsavedRun(t *testing.T, output, arm, profile string) *Session {
	t.Helper()
	s, err := Begin(output, "test", io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	s.Run.Rows = []results.Row{{Study: "s", Arm: arm, Placement: "default", Profile: profile}}
	s.Run.Studies = []results.Study{{ID: "s"}}
	putFile(t, filepath.Join(s.Dir, filepath.Base(profile)), arm)
	putFile(t, filepath.Join(s.Dir, CallsProfileName("s")), arm)
	return s
}

func putFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

func saveRun(t *testing.T, s *Session) {
	t.Helper()
	if err := s.Save(); err != nil {
		t.Error(err)
	}
}

func wantFile(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || !strings.Contains(string(got), want) {
		t.Errorf("%s lacks %q (%v)", path, want, err)
	}
}

// wholeRuns checks the run in the output folder and those of its subfolders, and returns their folders by arm.
func wholeRuns(t *testing.T, output string, otherFiles int) map[string]string {
	t.Helper()
	folders, _ := filepath.Glob(filepath.Join(output, "earlier-*"))
	byArm := map[string]string{}
	for _, folder := range append(folders, output) {
		run, err := results.Read(folder)
		if err != nil {
			t.Fatal(err)
		}
		row := run.Rows[0]
		byArm[row.Arm] = folder
		for _, name := range []string{row.Profile, CallsProfileName("s"), reportName} {
			wantFile(t, filepath.Join(folder, name), row.Arm)
		}
		want := 4
		if folder == output {
			want += len(folders) + otherFiles
		}
		if entries, _ := os.ReadDir(folder); len(entries) != want {
			t.Errorf("%s has %v, want %d entries", folder, entries, want)
		}
	}
	return byArm
}

func TestEveryReuseKeepsTheEarlierRunsApart(t *testing.T) {
	t.Chdir(t.TempDir())
	putFile(t, "mine.pb.gz", "the user's")
	for i, profile := range []string{"a.pb.gz", "a.pb.gz", "b.pb.gz", "a.pb.gz"} {
		arm := fmt.Sprint("arm", i)
		saveRun(t, unsavedRun(t, ".", arm, profile))

		empty, err := Begin(".", "test", io.Discard)
		if err != nil {
			t.Fatal(err)
		}
		saveRun(t, empty)
		if runs := wholeRuns(t, ".", 1); len(runs) != i+1 || runs[arm] != "." {
			t.Errorf("after %s, the runs are in %v", arm, runs)
		}
	}
	wantFile(t, "mine.pb.gz", "the user's")
}

func TestRunsThatFinishTogetherStayApart(t *testing.T) {
	output := t.TempDir()
	var sessions []*Session
	for i := range 4 {
		sessions = append(sessions, unsavedRun(t, output, fmt.Sprint("arm", i), "a.pb.gz"))
	}
	var saving sync.WaitGroup
	for _, s := range sessions {
		saving.Go(func() { saveRun(t, s) })
	}
	saving.Wait()
	if runs := wholeRuns(t, output, 0); len(runs) != len(sessions) {
		t.Errorf("only %v are left", slices.Collect(maps.Keys(runs)))
	}
}

func TestFilesInTheWayAreKept(t *testing.T) {
	t.Chdir(t.TempDir())
	names := []string{results.FileName, reportName, "a.pb.gz"}
	for _, name := range names {
		putFile(t, name, "the user's")
	}
	saveRun(t, unsavedRun(t, ".", "arm", "a.pb.gz"))
	for _, name := range names {
		kept, _ := filepath.Glob("earlier-*/" + name)
		wantFile(t, strings.Join(kept, ""), "the user's")
	}
}

func TestResultsCannotMoveOtherFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.MkdirAll("out/sub", 0o755); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"notes.txt", "../up.pb.gz", "sub/down.pb.gz"} {
		putFile(t, "out/"+name, "the user's")
		putFile(t, "out/results.json", `{"format": 1, "rows": [{"arm": "a", "profile": "`+name+`"}]}`)
		saveRun(t, unsavedRun(t, "out", "arm", "a.pb.gz"))
		wantFile(t, "out/"+name, "the user's")
	}
}
