package lab

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// This names whichever step of adding a study was left out.
func TestEveryStudyIsComplete(t *testing.T) {
	page, err := os.ReadFile("../../docs/lab.md")
	if err != nil {
		t.Fatal(err)
	}
	files, _ := filepath.Glob("study_*.go")
	for _, file := range files {
		if id := strings.TrimSuffix(strings.TrimPrefix(file, "study_"), ".go"); id != "test" && !strings.Contains(id, "_") &&
			!slices.ContainsFunc(studies, func(s *study) bool { return s.ID == id }) {
			t.Errorf("%s: the list in study.go has no study %s", file, id)
		}
	}
	for _, s := range studies {
		if !strings.Contains(string(page), "| [`"+s.ID+"`]") {
			t.Errorf("%s: the table in docs/lab.md lacks it", s.ID)
		}
		for _, trial := range s.trials(Input{Quick: true}) {
			if _, err := trial.recipe.Plan(); err != nil {
				t.Errorf("%s: %v", s.ID, err)
			} else if arms := reflect.ValueOf(trial.recipe).FieldByName("Arms").Len(); arms != len(trial.arms) {
				t.Errorf("%s: a trial names %d arms, but its recipe has %d", s.ID, len(trial.arms), arms)
			}
		}
	}
}
