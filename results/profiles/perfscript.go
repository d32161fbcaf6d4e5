package profiles

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/pprof/profile"
)

var (
	// perfHeader matches the first line of a sample, such as "postgres 41/41 [003] 17.250: 250000 cpu-clock:".
	// The option -F can leave out any part. The process must be there, and the time or the event.
	perfHeader = regexp.MustCompile(`^(?P<line> *(?P<comm>.*?) +(?:(?P<pid>-?\d+)/)?(?P<tid>-?\d+) +` +
		`(?P<cpu>\[-?\d+\] +)?(?:` +
		`\d+\.\d+:(?: +(?P<period>\d+))?(?: +(?P<event>\S+):|$)|` + // with the time
		`(?:(?P<number>\d+) +)?(?P<only>[^\s\d]\S*):` + // without it
		`)(?: +(?P<rest>.*))?)$`)
	// perfFrame matches a line of a call chain: an address, a symbol with its offset, and a binary.
	perfFrame = regexp.MustCompile(`^\s*[[:xdigit:]]+(?: (.*?)(?:\+0x[[:xdigit:]]+)?(?: ?\(([/\[].*|inlined)\))?)?$`)
	// perfLeaf finds the frame that ends the header of a sample without a call chain, after any data address.
	perfLeaf = regexp.MustCompile(`^(?:.*\s)?([[:xdigit:]]{4,16} [^\s(].*)$`)
)

// perfScript reads the output of perf script: for each sample a header, and then a line for each frame.
type perfScript struct {
	samples *textSamples
	events  []perfEvent
	frames  map[string]*profile.Location // by line
	labels  map[[3]string]*textLabels    // by command, process and thread

	open *textSample // the sample whose frames come next, or nil
	rest string      // of its header
}

type perfEvent struct {
	name           string
	samples, total float64
}

func newPerfScript() *perfScript {
	return &perfScript{
		samples: newTextSamples(), frames: map[string]*profile.Location{}, labels: map[[3]string]*textLabels{},
	}
}

func (s *perfScript) add(line string) error {
	if line == "" {
		return s.endSample()
	}
	if s.frames[line] == nil && line[0] != '\t' {
		if strings.Contains(line, "PERF_RECORD_") { // a mapping, a fork or the like, from --show-*-events
			return s.endSample()
		}
		if match := perfHeader.FindStringSubmatch(line); match != nil {
			return s.startSample(func(part string) string { return match[perfHeader.SubexpIndex(part)] })
		}
	}
	location, err := s.frame(line)
	switch {
	case err != nil:
		return err
	case location == nil && s.open != nil && strings.HasPrefix(line, " "): // what -F adds to a frame, such as srcline
		return nil
	case location == nil:
		return cmp.Or(s.endSample(), errNoSample)
	case s.open == nil:
		return errors.New("this frame follows no sample's first line; " +
			"run 'perf script' without -F, and keep its errors out of the file")
	case len(s.open.stack) == maxDepth:
		return textTooLarge(maxDepth, "frames in one stack")
	}
	s.open.stack = append(s.open.stack, location)
	return nil
}

// startSample takes the parts of a header, by their names in perfHeader.
func (s *perfScript) startSample(part func(name string) string) error {
	if err := s.endSample(); err != nil {
		return err
	}
	if part("number") != "" && part("pid") == "" && part("cpu") == "" {
		return errors.New("without the time, a period can't be told from a number in the command's name; " +
			"run 'perf script' without -F")
	}
	name := cmp.Or(part("event"), part("only"))
	period := cmp.Or(part("period"), part("number"))
	if period == "" {
		// The periods of two events differ, so their numbers of samples must not pass for counts and give a ratio.
		name, period = strings.TrimPrefix(name+"-samples", "-"), "1"
	}
	value, err := strconv.ParseInt(period, 10, 64)
	if err != nil {
		return fmt.Errorf("the period %.40s takes over 63 bits", period)
	}

	event := slices.IndexFunc(s.events, func(e perfEvent) bool { return e.name == name })
	if event < 0 {
		if event = len(s.events); event == maxEvents {
			return textTooLarge(maxEvents, "events")
		}
		s.events = append(s.events, perfEvent{name: name})
	}
	s.events[event].samples++
	s.events[event].total += float64(value)

	labels, err := s.labelsOf(part)
	s.open, s.rest = &textSample{labels: labels, event: event, value: value}, part("rest")
	return err
}

func (s *perfScript) endSample() error {
	sample := s.open
	if sample == nil {
		return nil
	}
	s.open = nil
	if sample.stack != nil {
		return s.samples.add(*sample)
	}
	if leaf := perfLeaf.FindStringSubmatch(s.rest); leaf != nil {
		location, err := s.frame(leaf[1])
		if err != nil {
			return err
		}
		sample.stack = []*profile.Location{location}
	}
	return s.samples.add(*sample)
}

// frame returns the frame that a line stands for, or nil if it is none.
func (s *perfScript) frame(line string) (*profile.Location, error) {
	if location := s.frames[line]; location != nil {
		return location, nil
	}
	match := perfFrame.FindStringSubmatch(line)
	if match == nil {
		return nil, nil
	}
	name, binary := match[1], match[2]
	if binary == "inlined" || binary == unknownValue {
		binary = ""
	}
	if name == "" || name == unknownValue { // As in our own profiles, it is named after its binary.
		name = "[" + strings.Trim(path.Base(cmp.Or(binary, unknownValue)), "[]") + "]"
	}
	location, err := s.samples.location(name, binary)
	s.frames[line] = location
	return location, cmp.Or(err, s.samples.keep(line))
}

func (s *perfScript) labelsOf(part func(name string) string) (*textLabels, error) {
	comm, pid, tid := part("comm"), part("pid"), part("tid")
	if labels := s.labels[[3]string{comm, pid, tid}]; labels != nil {
		return labels, nil
	}
	labels := &textLabels{id: len(s.labels), text: map[string][]string{}, numbers: map[string][]int64{}}
	if comm != "" {
		labels.text["comm"] = []string{comm}
	}
	for name, digits := range map[string]string{"pid": pid, "tid": tid} {
		if id, err := strconv.ParseInt(digits, 10, 64); err == nil {
			labels.numbers[name] = []int64{id}
		}
	}
	s.labels[[3]string{comm, pid, tid}] = labels
	return labels, s.samples.keep(part("line"))
}

func (s *perfScript) finish() (*profile.Profile, error) {
	if err := s.endSample(); err != nil {
		return nil, err
	}
	if len(s.events) == 0 {
		return nil, errors.New("'perf script' printed no sample; record for longer")
	}
	p := s.samples.profile
	for _, event := range s.events {
		unit := "count"
		if bare, _, _ := strings.Cut(event.name, ":"); isClock(bare) && !strings.HasSuffix(event.name, "-samples") {
			unit = "nanoseconds"
		}
		p.SampleType = append(p.SampleType, &profile.ValueType{Type: event.name, Unit: unit})
		SetFacts(p, event.name, Facts{Period: int64(event.total / event.samples)})
	}
	return s.samples.finish()
}

func isClock(event string) bool { return event == "cpu-clock" || event == "task-clock" }
