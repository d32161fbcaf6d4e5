package lab

import "github.com/cacheprof/cacheprof/scanlab/walk"

// walkWorkload has an arm for each pattern.
func walkWorkload(memory []byte, patterns []walk.Pattern) workload {
	walk.Fill(memory)
	stretches := &stretches{memory: memory}
	return workload{slices: 8, start: func(arm int) (job, error) {
		w, err := walk.New(patterns[arm])
		return &walkJob{walk: w, stretches: stretches}, err
	}}
}

// stretches hands memory out in a circle. There are too many walks for each to
// cover all of it, so a slice takes whichever stretch has rested longest.
type stretches struct {
	memory []byte
	next   int
}

type walkJob struct {
	walk      *walk.Walk
	stretches *stretches
	tuples    int64
}

func (j *walkJob) run(int) error {
	s := j.stretches
	s.next = (s.next + 1) % (len(s.memory) / walk.StretchBytes)
	j.tuples += int64(j.walk.Tuples())
	return j.walk.Run(s.memory[s.next*walk.StretchBytes:])
}

func (j *walkJob) finish() (outcome, error) { return outcome{Tuples: j.tuples}, nil }
