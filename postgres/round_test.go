package postgres

import (
	"io"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/postgres/internal/cluster"
	"github.com/cacheprof/cacheprof/probes/numa"
	"github.com/cacheprof/cacheprof/test/testbed"
)

func TestServersTakeTurnsOnlyIfMemoryIsShort(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	c, err := New(Options{
		Builds: []string{testbed.DebianPostgres(t)}, Study: "collect", Rows: 100, Runs: 1,
		Vary: []string{"shared_buffers=8MB,9MB"}, Progress: io.Discard,
	})
	must(err)
	c.session = &experiment.Session{Run: experiment.NewRun()}
	c.loadStudy()
	scratch, err := cluster.NewScratch(t.Context(), "")
	must(err)
	defer scratch.Close()
	must(c.locateBuilds())
	must(c.makeClusters(t.Context(), scratch))

	for _, step := range []struct {
		bytes    int64
		together int
	}{{1 << 20, 2}, {1 << 42, 1}} {
		c.arms[0].data.largestBytes, c.session.Run.Warnings = step.bytes, nil
		var attached attachCounter
		hot := newTrial(c, experiment.Hot)
		must(newRound(t.Context(), hot, numa.Binding{}, func() *attachCounter { return &attached }).run())
		warned := strings.Contains(strings.Join(c.session.Run.Warnings, ""), "took turns")
		if attached.total != 2 || attached.most != step.together || warned != (step.together == 1) {
			t.Errorf("with %d bytes of data, backends: %+v; warnings: %q", step.bytes, attached, c.session.Run.Warnings)
		}
	}
}

// An attachCounter is a meter that counts how many backends are measured at a time.
type attachCounter struct{ now, most, total int }

func (c *attachCounter) attach(*backend) error {
	c.now++
	c.total++
	c.most = max(c.most, c.now)
	return nil
}

func (c *attachCounter) detach() error {
	c.now--
	return nil
}

func (*attachCounter) measure(run func() error) error { return run() }
func (*attachCounter) close()                         {}
