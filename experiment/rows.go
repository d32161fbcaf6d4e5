package experiment

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cacheprof/cacheprof/probes/numa"
	"github.com/cacheprof/cacheprof/results"
)

// Row summarises one arm's samples, of which there is one for each round.
func Row(arm Arm, placement numa.Placement, samples ...Sample) results.Row {
	row := results.Row{Arm: arm.Name, Params: arm.Params, Placement: string(placement), Metrics: metrics(samples)}
	for _, sample := range samples {
		row.PagesByNode = sample.Pages.ByNode
		if sample.Error != "" {
			row.Error = sample.Error
			row.Metrics = allUnavailable(row.Metrics, row.Error)
			break
		}
	}
	return row
}

// allUnavailable returns metrics with the same names and no values.
func allUnavailable(like map[string]results.Metric, reason string) map[string]results.Metric {
	none := map[string]results.Metric{}
	for name := range like {
		none[name] = results.Unavailable(reason)
	}
	return none
}

func (s *Session) addRows(e *Experiment, cells []*cell) error {
	// Rows that did not run list the same metrics as those that did.
	var listed map[string]results.Metric
	for _, c := range cells {
		if listed == nil && c.rounds() > 0 {
			listed = metrics(c.samples[0])
		}
	}

	var errs []error
	first := len(s.Run.Rows)
	for _, c := range cells {
		for i, arm := range c.trial.Arms {
			row := Row(arm, c.placement, c.samples[i]...)
			switch {
			case c.projectFrom != nil:
				project(&row, Row(arm, numa.Local, c.projectFrom.samples[i]...), e.LatencyRatio, c.unavailable)
				row.Skipped = row.Error != ""
			case c.unavailable != nil:
				row.Error = c.unavailable.Error()
				row.Skipped = c.trial.Unavailable == nil
				row.Metrics = allUnavailable(listed, row.Error)
			case row.Error != "":
				// The same cause may hold for every query and placement.
				noResult := fmt.Errorf("no result for %s: %s", arm.Name, row.Error)
				if !slices.ContainsFunc(errs, func(err error) bool { return err != nil && err.Error() == noResult.Error() }) {
					errs = append(errs, noResult)
				}
			default:
				errs = append(errs, s.attachProfile(e, &row, c, i))
			}
			// Warnings that quote a figure differ from round to round. One round's are enough.
			warned := slices.IndexFunc(c.samples[i], func(s Sample) bool { return len(s.Warnings) > 0 })
			if warned >= 0 {
				s.Warn(c.samples[i][warned].Warnings...)
			}
			row.Study = e.Study.ID
			s.Run.Rows = append(s.Run.Rows, row)
		}
	}
	if e.LatencyRatio > 0 {
		e.Study.Findings = append(e.Study.Findings, checkProjections(s.Run, s.Run.Rows[first:], e.LatencyRatio)...)
	}
	s.Run.Studies = append(s.Run.Studies, e.Study)
	return errors.Join(errs...)
}
