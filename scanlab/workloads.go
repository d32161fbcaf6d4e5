package scanlab

import (
	"github.com/cacheprof/cacheprof/scanlab/internal/compact"
	"github.com/cacheprof/cacheprof/scanlab/internal/extsort"
	"github.com/cacheprof/cacheprof/scanlab/internal/readahead"
	"github.com/cacheprof/cacheprof/scanlab/internal/reset"
	"github.com/cacheprof/cacheprof/scanlab/internal/scans"
	"github.com/cacheprof/cacheprof/scanlab/internal/walk"
	"github.com/cacheprof/cacheprof/scanlab/workload"
)

// The lab can't import the engines, and to export them would promise them to everyone.
func init() {
	workload.Register(scans.Plan)
	workload.Register(compact.Plan)
	workload.Register(walk.Plan)
	workload.Register(readahead.Plan)
	workload.Register(reset.Plan)
	workload.Register(extsort.Plan)
}
