package scanlab

import (
	"runtime"
	"testing"

	"github.com/cacheprof/cacheprof/internal/testbed"
)

// The lab calibrates in every round, and one refusal costs a run its miss figure.
func TestCalibrationSucceedsEveryTime(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("other architectures may have a coarse timer")
	}
	const rows = 400_000
	spec, _ := LookupSpec("large")
	table, err := spec.Build(rows, testbed.Memory(t, int64(spec.Pages(rows))*PageSize))
	if err != nil {
		t.Fatal(err)
	}
	for range 20 {
		if _, err := table.Calibrate(); err != nil {
			t.Fatal(err)
		}
	}
}
