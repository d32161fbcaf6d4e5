package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cacheprof/cacheprof/probes/numa"
	"github.com/cacheprof/cacheprof/test/testbed"
)

var quickConfig = Config{Defaults: []string{"fsync=off", "autovacuum=off", "shared_buffers=32MB"}}

func execute(statements ...string) func(*Server) error {
	return func(s *Server) error {
		conn, err := s.Connect()
		if err != nil {
			return err
		}
		defer conn.Close()
		return conn.Exec(statements...)
	}
}

// writeTestWAL logs the making of a table with the sum 40,000, with checkpoints and changes of WAL file on the way.
// What follows as the inspection must not be replayed.
func writeTestWAL(t *testing.T, prefix string) WAL {
	t.Helper()
	ctx := t.Context()
	scratch, err := NewScratch(ctx, "")
	must(t, err)
	t.Cleanup(func() { must(t, scratch.Close()) })
	build, err := OpenBuild(prefix)
	must(t, err)
	empty, err := scratch.Init(ctx, build, false)
	must(t, err)
	snapshot, err := empty.Snapshot(ctx)
	must(t, err)
	wal, err := snapshot.WriteWAL(ctx, quickConfig,
		execute("create table t as select 1 n from generate_series(1, 20000)", "select pg_switch_wal()", "checkpoint",
			"set synchronous_commit = off", "update t set n = n + 1", "checkpoint", "select pg_switch_wal()"),
		execute("delete from t"))
	must(t, err)
	return wal
}

// A slowMeter is late in all that it does, and notes the size of the table's file, which replay makes.
type slowMeter struct {
	t       *testing.T
	cluster *Cluster
	pid     int
	pages   []int
}

func (m *slowMeter) Enable() error  { return m.look() }
func (m *slowMeter) Disable() error { return m.look() }

func (m *slowMeter) look() error {
	time.Sleep(100 * time.Millisecond)
	_, pages, err := m.cluster.CachedPages()
	m.pages = append(m.pages, pages)
	if stopped, _ := isStopped(m.pid); !stopped {
		m.t.Error("the startup process ran while the meter was switched")
	}
	return err
}

func TestEveryReplayIsOfTheWholeWAL(t *testing.T) {
	for name, prefix := range map[string]func(testing.TB) string{"old": testbed.DebianPostgres, "new": testbed.CondaPostgres} {
		t.Run(name, func(t *testing.T) {
			wal := writeTestWAL(t, prefix(t))
			c, err := wal.Clone(t.Context())
			must(t, err)
			var first Redo
			for run := range 3 {
				redo := replayAndCheck(t, c)
				if run == 0 {
					first = redo
				}
				if redo.First > wal.Start || redo.Last < wal.End || redo.First != first.First || redo.Last != first.Last {
					t.Errorf("run %d replayed %v to %v, the first run %v to %v, and the WAL is %v to %v",
						run, redo.First, redo.Last, first.First, first.Last, wal.Start, wal.End)
				}
				must(t, c.Restore(t.Context()))
			}
		})
	}
}

func replayAndCheck(t *testing.T, c *Cluster) Redo {
	t.Helper()
	meter := &slowMeter{t: t, cluster: c}
	server, redo, err := c.Replay(t.Context(), quickConfig, func(pid int) (Meter, error) {
		meter.pid = pid
		title, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		if !strings.Contains(string(title), "startup") {
			t.Errorf("attached to %q", title)
		}
		return meter, err
	})
	must(t, err)
	defer server.Abort()
	conn, err := server.Connect()
	must(t, err)
	defer conn.Close()
	var sum, tablePages int
	must(t, conn.Scan(fmt.Sprintf("select sum(n), pg_relation_size('t') / %d from t", os.Getpagesize()), &sum, &tablePages))
	if sum != 40000 {
		t.Errorf("the sum is %d after replay", sum)
	}
	if meter.pages[0] != 0 || meter.pages[len(meter.pages)-1] < tablePages {
		t.Errorf("the meter saw %v of the table's %d pages, want none at first and all at last", meter.pages, tablePages)
	}
	return redo
}

// idleMeter measures nothing.
type idleMeter struct{}

func (idleMeter) Enable() error  { return nil }
func (idleMeter) Disable() error { return nil }

func TestReplayCountsReadsFromDisk(t *testing.T) {
	wal := writeTestWAL(t, testbed.DebianPostgres(t))
	c, err := wal.Clone(t.Context())
	must(t, err)
	if _, err := os.Stat("/proc/self/io"); err != nil || !c.scratch.CanEvict() {
		testbed.Skip(t, "needs I/O accounting, and TMPDIR on a disk")
	}
	for _, preload := range []bool{false, true} {
		must(t, c.Evict())
		if preload {
			must(t, c.PreloadWithWAL(t.Context(), numa.Binding{}))
		}
		server, redo, err := c.Replay(t.Context(), quickConfig, func(int) (Meter, error) { return idleMeter{}, nil })
		must(t, err)
		server.Abort()
		if fromDisk := redo.DiskBytes > 2<<20; fromDisk == preload {
			t.Errorf("with preload=%v, replay read %d bytes from disk", preload, redo.DiskBytes)
		}
		must(t, c.Restore(t.Context()))
	}
}

func TestAFailedReplayEndsItsServer(t *testing.T) {
	wal := writeTestWAL(t, testbed.DebianPostgres(t))
	c, err := wal.Clone(t.Context())
	must(t, err)
	for want, attach := range map[string]func(pid int, cancel func()) error{
		"cannot attach":          func(int, func()) error { return errors.New("cannot attach") },
		"terminated by signal 9": func(pid int, _ func()) error { return syscall.Kill(pid, syscall.SIGKILL) },
		"":                       func(_ int, cancel func()) error { cancel(); time.Sleep(50 * time.Millisecond); return nil },
	} {
		ctx, cancel := context.WithCancel(t.Context())
		var startup int
		_, _, err := c.Replay(ctx, quickConfig, func(pid int) (Meter, error) {
			startup = pid
			return idleMeter{}, attach(pid, cancel)
		})
		cancel()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error with %q, got %v", want, err)
		}
		if _, err := isStopped(startup); !errors.Is(err, os.ErrProcessDone) {
			t.Errorf("%q: the startup process is still there", want)
		}
		must(t, c.Restore(t.Context()))
	}

	if _, _, err = c.Replay(t.Context(), Config{Settings: []string{"nope=1"}}, nil); err == nil || !strings.Contains(err.Error(), "nope") {
		t.Errorf("with a bad setting, got %v", err)
	}
	must(t, c.Restore(t.Context()))
	server, err := c.Start(t.Context(), quickConfig)
	must(t, err)
	must(t, server.Stop())
	if _, _, err = c.Replay(t.Context(), quickConfig, nil); !errors.Is(err, errNoRedo) {
		t.Errorf("after a clean shutdown, got %v", err)
	}
}
