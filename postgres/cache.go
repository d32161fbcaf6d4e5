package postgres

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cacheprof/cacheprof/experiment"
)

// parseCaches returns the named cache states, or else a study's, or else hot alone.
func parseCaches(names []string, ofStudy []experiment.Cache) (caches []experiment.Cache, err error) {
	for _, name := range names {
		state := experiment.Cache(strings.ToLower(strings.TrimSpace(name)))
		if !slices.Contains(experiment.AllCaches, state) {
			return nil, errors.New("--cache takes a list of hot, warm and cold")
		}
		if !slices.Contains(caches, state) {
			caches = append(caches, state)
		}
	}
	switch {
	case len(caches) > 0:
		return caches, nil
	case len(ofStudy) > 0:
		return ofStudy, nil
	}
	return []experiment.Cache{experiment.Hot}, nil
}

// checkPageCache asks the kernel whether warm data is in the page cache, and cold data is not.
// If it is otherwise, the backend's runs give no result.
func (b *backend) checkPageCache() error {
	// A running server may write a few pages at any time.
	const tolerance = 0.02
	if b.cache == experiment.Hot {
		return nil
	}
	if b.cache == experiment.Cold {
		if err := b.arm.cluster.Evict(); err != nil {
			return err
		}
	}
	cached, total, err := b.arm.cluster.CachedPages()
	if err != nil || total == 0 {
		return err
	}
	switch share := float64(cached) / float64(total); {
	case b.cache == experiment.Warm && share < 1-tolerance:
		b.cacheError = fmt.Sprintf("should be warm, but the page cache held only %.0f%% of the data; "+
			"use less data, or free some memory", 100*share)
	case b.cache == experiment.Cold && share > tolerance:
		b.cacheError = fmt.Sprintf("should be cold, but %.0f%% of the data stayed in the page cache; "+
			"set TMPDIR to a folder on a local disk", 100*share)
	}
	return nil
}

// checkHot looks for pages that the timed runs had to read, although all should have been in shared buffers.
// If the user asked for hot data, such runs give no result. If hot is only the default, they are what the user
// described, as with --vary shared_buffers, and get a warning.
func (t *trial) checkHot(b *backend) {
	if t.cache != experiment.Hot {
		return
	}
	warn := func(text string) {
		t.session.Warn(fmt.Sprintf("query %s: %s %s", b.query.name, b.arm.name, text))
	}
	if b.timed.tempBytes > 0 && !t.sortsExternally() {
		warn("should be hot, but spilled to temporary files; --set a larger work_mem")
	}
	data := b.arm.data
	fits := b.buffers.bytes > data.bytes
	// A query that writes may read back what it has just built, such as an index.
	if b.timed.reads == 0 || b.query.isolated && fits && data.hasPrewarm {
		return
	}
	problem := "should be hot, but read from disk or the page cache; "
	if fits && !data.hasPrewarm {
		problem += "install the build's pg_prewarm module, without which indexes are not loaded"
	} else {
		problem += "--set a larger shared_buffers than " + b.buffers.size
	}
	if len(t.Caches) > 0 || len(t.caches) > 1 {
		b.cacheError = problem
	} else {
		warn(problem)
	}
}

// stayedInBuffers reports whether earlier runs left most of what a warm or cold query reads in shared buffers.
func (b *backend) stayedInBuffers(runs int) bool {
	if b.cache == experiment.Hot || b.timed.accesses == 0 {
		return false
	}
	return b.timed.reads == 0 || 2*b.timed.reads < b.warmUpReads*int64(runs)
}
