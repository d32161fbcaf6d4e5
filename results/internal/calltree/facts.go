package calltree

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/pprof/profile"
)

// Facts is what a profile knows about one of its sample types, beyond the name and the unit.
// A field that is zero is not known.
type Facts struct {
	// Period is how much of the quantity one sample stands for, on average.
	Period int64 `json:"period,omitempty"`
	// Source is "inferred" for a quantity that nothing has counted.
	Source string `json:"source,omitempty"`
	// Unavailable says why the profile lacks the sample type.
	Unavailable string `json:"unavailable,omitempty"`

	// The rest describe memory-wait.

	// Decoded is the share of the time in user code whose instructions could be decoded.
	Decoded float64 `json:"decoded,omitempty"`
	// Located is the share of the time at accesses whose data was found.
	Located float64 `json:"located,omitempty"`
	// CacheSize is the bytes that a core was taken to have to itself.
	CacheSize int64 `json:"cache_size,omitempty"`
	// Spread has, for the most sampled values of the label data, the bytes that their addresses spread over.
	Spread map[string]int64 `json:"spread,omitempty"`
}

// The pprof format has no field for facts, and its tools drop fields that they don't know. So each
// sample type's are one JSON object in a comment. Pprof keeps a comment that starts with '#', and
// does not show it.
const factsPrefix = "#cacheprof:sample_type "

// factsRecord is the JSON object.
type factsRecord struct {
	Type string `json:"type"`
	Facts
}

// SetFacts stores the facts of a sample type in p, in place of any that it had.
func SetFacts(p *profile.Profile, sampleType string, facts Facts) {
	p.Comments = slices.DeleteFunc(slices.Clone(p.Comments), func(comment string) bool {
		record, ok := parseFacts(comment)
		return ok && record.Type == sampleType
	})
	encoded, _ := json.Marshal(factsRecord{sampleType, facts}) // Strings and finite numbers always encode.
	p.Comments = append(p.Comments, factsPrefix+string(encoded))
}

// FactsOf returns the facts that p stores, by sample type.
func FactsOf(p *profile.Profile) map[string]Facts {
	facts := map[string]Facts{}
	for _, comment := range p.Comments {
		if record, ok := parseFacts(comment); ok {
			// A merged profile has the facts of each of its parts.
			for name, bytes := range facts[record.Type].Spread {
				if record.Spread != nil {
					record.Spread[name] = max(record.Spread[name], bytes)
				}
			}
			facts[record.Type] = record.Facts
		}
	}
	if len(facts) == 0 {
		return factsFromSummaries(p.Comments)
	}
	return facts
}

func parseFacts(comment string) (record factsRecord, ok bool) {
	encoded, ok := strings.CutPrefix(comment, factsPrefix)
	if !ok {
		return record, false
	}
	err := json.Unmarshal([]byte(encoded), &record)
	return record, err == nil && record.Period >= 0
}

// Comments returns the comments of p that are meant for people.
func Comments(p *profile.Profile) []string {
	return slices.DeleteFunc(slices.Clone(p.Comments), func(comment string) bool {
		return strings.HasPrefix(comment, factsPrefix)
	})
}

var periodInSummary = regexp.MustCompile(`^(\S+): .*\bmean period ([1-9]\d{0,17})`)

// factsFromSummaries migrates a profile of the first release, which has each period only in the
// sentence that sums up its event.
func factsFromSummaries(comments []string) map[string]Facts {
	facts := map[string]Facts{}
	for _, comment := range comments {
		if match := periodInSummary.FindStringSubmatch(shorten(comment)); match != nil {
			period, _ := strconv.ParseInt(match[2], 10, 64) // Any 18 digits fit.
			facts[match[1]] = Facts{Period: period}
		}
	}
	return facts
}
