package postgres

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/postgres/internal/cluster"
	"github.com/cacheprof/cacheprof/probes/numa"
)

func TestServersTakeTurnsOnlyIfMemoryIsShort(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	c, err := New(Options{Study: "collect", Rows: 100, Vary: []string{"shared_buffers=8MB,9MB"}, Progress: io.Discard})
	must(err)
	c.session = &experiment.Session{Run: experiment.NewRun()}
	c.loadStudy()
	scratch, err := cluster.NewScratch(t.Context(), "")
	must(err)
	defer scratch.Close()
	must(c.locateBuilds())
	must(c.makeClusters(t.Context(), scratch))

	hotTrial := &trial{Comparison: c, cache: hot}
	hotTrial.declare()
	for _, step := range []struct {
		bytes    int64
		together []int
	}{{1 << 20, []int{2}}, {1 << 42, []int{1, 1}}} {
		c.builds[0].data.bytes, c.session.Run.Warnings = step.bytes, nil
		var together []int
		must(hotTrial.eachQuery(t.Context(), numa.Binding{}, func(backends []*backend) error {
			together = append(together, len(backends))
			return nil
		}))
		warned := strings.Contains(strings.Join(c.session.Run.Warnings, ""), "took turns")
		if !slices.Equal(together, step.together) || warned != (len(together) > 1) {
			t.Errorf("with %d bytes of data, %v servers were up at a time; warnings: %q", step.bytes, together, c.session.Run.Warnings)
		}
	}
}
