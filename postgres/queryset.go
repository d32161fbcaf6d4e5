package postgres

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/results"
)

const (
	queryParam = "query"
	// allQueries is the query of the rows that have the geometric mean of the others.
	allQueries = "(all)"
	// minSetRounds is the fewest rounds that a time limit leaves a set.
	// In fewer, stalls too often fall on the same arm in every round of some query.
	minSetRounds = 5
)

// queryFiles replaces each folder among some paths with its SQL files, except those of the set-up.
func queryFiles(paths, setup []string) (files []string, err error) {
	for _, path := range paths {
		found := []string{path}
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			if found, err = sqlFilesIn(path, setup); err != nil {
				return nil, err
			}
		}
		for _, file := range found {
			if slices.Contains(files, file) {
				return nil, fmt.Errorf("--query gives %s twice", file)
			}
			files = append(files, file)
		}
	}
	return files, nil
}

// sqlFilesIn lists a folder's SQL files in natural order. As a shell does, it leaves out hidden ones.
func sqlFilesIn(folder string, except []string) (files []string, err error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		name := entry.Name()
		path := filepath.Join(folder, name)
		isSQL := strings.EqualFold(filepath.Ext(name), ".sql") && !entry.IsDir() && !strings.HasPrefix(name, ".")
		if isSQL && !slices.ContainsFunc(except, func(other string) bool { return isSameFile(path, other) }) {
			files = append(files, path)
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("the folder %s has no .sql file to time; give --query the folder of the queries", folder)
	}
	slices.SortStableFunc(files, render.CompareNatural)
	return files, nil
}

func isSameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// geometricMeans returns a row for each group of rows that differ only in their query.
func geometricMeans(rows []results.Row) (means []results.Row) {
	var order []string
	sets := map[string][]results.Row{}
	for _, row := range rows {
		if row.Params[queryParam] == "" {
			continue
		}
		key := fmt.Sprintf("%q %q %q", row.Arm, row.Placement, forAllQueries(row.Params))
		if sets[key] == nil {
			order = append(order, key)
		}
		sets[key] = append(sets[key], row)
	}
	for _, key := range order {
		if len(sets[key]) > 1 {
			means = append(means, geometricMean(sets[key]))
		}
	}
	return means
}

func forAllQueries(params map[string]string) map[string]string {
	params = maps.Clone(params)
	params[queryParam] = allQueries
	return params
}

// geometricMean takes the mean of the queries' times in each round, so that arms stay paired.
// If a query has failed there is none, since a mean of the rest would pass for that of all.
func geometricMean(queries []results.Row) results.Row {
	first := queries[0]
	mean := results.Row{Study: first.Study, Arm: first.Arm, Placement: first.Placement}
	mean.Params = forAllQueries(first.Params)
	if i := slices.IndexFunc(queries, func(row results.Row) bool { return row.Error != "" }); i >= 0 {
		failed := queries[i]
		mean.Error, mean.Skipped = failed.Error, failed.Skipped
		if slices.ContainsFunc(queries, func(row results.Row) bool { return row.Error != failed.Error }) {
			mean.Error = "there is no geometric mean without query " + failed.Params[queryParam]
		}
		mean.Metrics = map[string]results.Metric{results.Time: results.Unavailable(mean.Error)}
		return mean
	}

	time := first.Metrics[results.Time]
	samples := make([]float64, len(time.Samples))
	for round := range samples {
		var times []float64
		for _, row := range queries {
			times = append(times, row.Metrics[results.Time].Samples[round])
		}
		samples[round] = stat.GeometricMean(times, nil)
	}
	mean.Metrics = map[string]results.Metric{results.Time: results.Measured(time.Source, time.Unit, samples)}
	return mean
}

// queryWarning matches a warning about one query, and the two plans that may follow it.
var queryWarning = regexp.MustCompile(`^query (.+?): (.*?)(?:( use different plans)\.\n((?s).*))?$`)

// condenseWarnings keeps a set's warnings from pushing its table off the screen.
// It moves plans to listings, and gives once a warning that holds for many queries.
func condenseWarnings(warnings []string) (condensed []string, plans []results.Listing) {
	const many = 3
	queries := map[string][]string{} // by what is said of them
	split := func(warning string) (query, text, plan string) {
		match := queryWarning.FindStringSubmatch(warning)
		switch {
		case match == nil:
			return "", warning, ""
		case match[4] == "":
			return match[1], match[2], ""
		}
		return match[1], match[2] + match[3] + ", which --verbose and the page show", match[4]
	}
	for _, warning := range warnings {
		query, text, plan := split(warning)
		if query != "" && !slices.Contains(queries[text], query) {
			queries[text] = append(queries[text], query)
		}
		if plan != "" {
			plans = append(plans, results.Listing{Title: "Plans of query " + query, Lines: strings.Split(plan, "\n")})
		}
	}
	for _, warning := range warnings {
		switch query, text, _ := split(warning); {
		case len(queries[text]) >= many:
			slices.SortFunc(queries[text], render.CompareNatural)
			warning = "queries " + strings.Join(queries[text], ", ") + ": " + text
		case query != "":
			warning = "query " + query + ": " + text
		}
		if !slices.Contains(condensed, warning) {
			condensed = append(condensed, warning)
		}
	}
	return condensed, plans
}
