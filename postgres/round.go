package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/cacheprof/cacheprof/postgres/internal/cluster"
	"github.com/cacheprof/cacheprof/probes/mem"
	"github.com/cacheprof/cacheprof/probes/numa"
)

// A server is an arm that is up, for one round.
type server struct {
	*cluster.Server
	arm     *arm
	binding numa.Binding
	buffers buffers
}

// buffers describes a server's shared buffers.
type buffers struct {
	size      string
	hugePages string // the setting
	pageSize  int64
}

// blame puts the arm's name before an error.
func (s *server) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", s.arm.name, err)
}

// crowded says what keeps the arms' servers from being up all at once.
type crowded struct{ error }

// eachQuery starts fresh servers, and hands work the warm backends for one query
// after another: those of all arms at once if there is room, else one by one.
func (t *trial) eachQuery(ctx context.Context, binding numa.Binding, work func([]*backend) error) error {
	arms := slices.Clone(t.arms)
	rand.Shuffle(len(arms), func(i, j int) { arms[i], arms[j] = arms[j], arms[i] })
	err := t.eachQueryOn(ctx, arms, binding, work)
	lack, ok := errors.AsType[crowded](err)
	if !ok {
		return err
	}
	t.session.Warn(fmt.Sprintf("%v, so the servers took turns round by round, not query by query, which widens the intervals", lack))
	for _, a := range arms {
		if err := t.eachQueryOn(ctx, []*arm{a}, binding, work); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) eachQueryOn(ctx context.Context, arms []*arm, binding numa.Binding, work func([]*backend) error) (err error) {
	var needed int64
	for _, a := range arms {
		needed += t.memory(a)
	}
	if len(arms) > 1 && mem.Fits(binding, needed) != nil {
		return crowded{fmt.Errorf("under %s placement there is no room for the data of all arms", binding.Placement)}
	}

	var servers []*server
	defer func() {
		for _, s := range servers {
			err = cmp.Or(err, s.blame(s.Stop()))
		}
	}()
	for _, a := range arms {
		s := &server{arm: a, binding: binding}
		if err := t.start(ctx, s); errors.Is(err, cluster.ErrHugePages) && len(servers) > 0 {
			return errFewHugePages
		} else if err != nil {
			return s.blame(err)
		}
		servers = append(servers, s)
		if err := withConn(s.Server, s.inspectBuffers); err != nil {
			return s.blame(err)
		}
		// Under huge_pages=try, a server silently does without the pages that an earlier one took.
		if slices.ContainsFunc(servers, func(other *server) bool {
			return other.buffers.hugePages == s.buffers.hugePages && other.buffers.pageSize != s.buffers.pageSize
		}) {
			return errFewHugePages
		}
	}
	for _, s := range servers {
		t.buffers[s.arm] = s.buffers
		if t.cache == hot {
			if err := withConn(s.Server, s.prewarm); err != nil {
				return s.blame(err)
			}
		}
	}
	for query := range t.queries {
		if err := t.withBackends(servers, query, work); err != nil {
			return err
		}
	}
	return nil
}

var errFewHugePages = crowded{errors.New("the reserved huge pages don't hold the shared buffers of all arms")}

func (t *trial) start(ctx context.Context, s *server) (err error) {
	a := s.arm
	if err := a.cluster.Evict(); err != nil {
		return err
	}
	s.Server, err = a.cluster.Start(ctx, cluster.Config{Binding: s.binding, Defaults: a.build.data.defaults(t.cache), Settings: a.settings()})
	return err
}

func (s *server) inspectBuffers(conn *cluster.Conn) error {
	if err := conn.Scan("select current_setting('shared_buffers'), current_setting('huge_pages')", &s.buffers.size, &s.buffers.hugePages); err != nil {
		return err
	}
	memory, err := cluster.SharedMemory(conn.PID())
	s.buffers.pageSize = memory.PageSize
	return err
}

func (s *server) prewarm(conn *cluster.Conn) error {
	_, err := conn.Rows(s.arm.build.data.prewarm)
	return err
}

// withBackends gives each query connections of its own, so that what one sets does not reach the next.
func (t *trial) withBackends(servers []*server, query int, work func([]*backend) error) error {
	var backends []*backend
	for _, s := range servers {
		conn, err := s.Connect()
		if err != nil {
			return s.blame(err)
		}
		defer conn.Close()
		b := &backend{server: s, conn: conn, query: query}
		if err := b.warmUp(t.queries[query].Script, t.cache); err != nil {
			return s.blame(err)
		}
		backends = append(backends, b)
	}
	return work(backends)
}
