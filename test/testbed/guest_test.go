package testbed

import (
	"os"
	"path/filepath"
	"testing"
)

func TestGuestReturnsWhatItsScriptLeft(t *testing.T) {
	for _, arch := range Arches {
		t.Run(string(arch), func(t *testing.T) {
			t.Parallel()
			guest := Guest{Arch: arch, Files: []string{CC(t, arch, "testdata/hello.c")}}
			got := guest.Run(t, "cp /sys/devices/system/node/online /out; echo aside >&2; hello")
			nodes, _ := os.ReadFile(filepath.Join(got.Out, "online"))
			if got.Stdout != "hello\n" || got.Stderr != "aside\n" || got.Status != 3 || string(nodes) != "0-1\n" {
				t.Errorf("got %+v with nodes %q", got, nodes)
			}
		})
	}
}
