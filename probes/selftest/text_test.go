package selftest

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cacheprof/cacheprof/internal/render"
)

func TestMemoryText(t *testing.T) {
	full := unavailable(errors.New("node 8 is full"))
	report := Report{
		Caches: []Cache{{"L1", measured(1.25, "ns")}},
		Routes: []Route{
			{0, 0, measured(90, "ns"), measured(12, "GB/s")}, {0, 1, measured(144, "ns"), measured(8.5, "GB/s")}, {0, 8, full, full},
			{1, 0, measured(143, "ns"), measured(8, "GB/s")}, {1, 1, measured(91, "ns"), measured(12.1, "GB/s")}, {1, 8, full, full},
		},
		LatencyRatio: measured(1.6, ""),
	}
	const want = `Cache latency: L1 1.2 ns

Memory latency in ns, by the kernel's clock
             to 0  to 1         to 8
from node 0    90   144  unavailable
from node 1   143    91  unavailable

Memory bandwidth of one thread in GB/s
             to 0  to 1         to 8
from node 0  12.0   8.5  unavailable
from node 1   8.0  12.1  unavailable

Unavailable: node 8 is full.

Latency ratio, remote over local: 1.60.
To project this host's remote memory elsewhere: cacheprof lab numa --latency-ratio 1.60
`
	var (
		d   render.Document
		got strings.Builder
	)
	report.addMemory(&d)
	if err := d.WriteText(&got, render.Terminal); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got.String()); diff != "" {
		t.Error(diff)
	}
}
