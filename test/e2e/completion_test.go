package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/test/testbed"
)

func TestBashCompletes(t *testing.T) {
	testbed.Need(t, "bash")
	if _, err := os.Stat("/usr/share/bash-completion/bash_completion"); err != nil {
		testbed.Skip(t, "needs bash-completion")
	}
	const tab = `PATH=$1:$PATH
		source /usr/share/bash-completion/bash_completion
		source <(cacheprof completion bash)
		COMP_LINE="cacheprof $2" COMP_POINT=${#COMP_LINE} COMP_WORDS=($COMP_LINE) COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
		__start_cacheprof
		eval echo "${COMPREPLY[@]}"`
	for typed, want := range map[string]string{
		"rec":                          "record",
		"record --placem":              "--placement",
		"lab nu":                       "numa",
		"lab numa --placement local,r": "local,remote",
		"stat -e cycles,remote-d":      "cycles,remote-dram-loads",
		"pg --study colu":              "columns",
		"pg --cache hot,w":             "hot,warm",
		"report --format em":           "email",
	} {
		bash := exec.Command("bash", "-c", tab, "bash", filepath.Dir(testbed.Cacheprof(t, testbed.Native)), typed)
		if got := strings.TrimSpace(testbed.Capture(t, bash).Succeeded(t).Stdout); got != want {
			t.Errorf("%s: got %q, want %q", typed, got, want)
		}
	}
}
