package lab

import (
	"fmt"

	"github.com/cacheprof/cacheprof/scanlab"
	"github.com/cacheprof/cacheprof/scanlab/compact"
)

// A compactArm changes pages in place, and returns how many tuples it went through.
type compactArm struct {
	arm
	run func(pages []byte) int64
}

// compactTrial gives each pass the accounts table anew, with a tenth of it deleted, and pruned if asked.
func compactTrial(accounts *table, pruned bool, arms ...compactArm) trial {
	t := trial{bytes: accounts.bytes(), beyondCache: true}
	t.note = fmt.Sprintf("Table accounts: %s until a tenth of them is deleted.", accounts.size)
	for _, a := range arms {
		t.arms = append(t.arms, a.arm)
	}
	t.build = func(memory []byte) (workload, error) {
		c := &compaction{source: accounts, memory: memory[:t.bytes], pruned: pruned}
		return workload{
			slices:  (accounts.pages + slicePages - 1) / slicePages,
			restore: c.restore,
			start:   func(arm int) (job, error) { return &compactJob{compaction: c, change: arms[arm].run}, nil },
		}, nil
	}
	return t
}

// A compaction is a table that the arms change, and what it must go on answering.
type compaction struct {
	source *table
	memory []byte
	pruned bool

	loaded *scanlab.Table
	want   string
}

// restore checks what the last pass left, and then builds the table again.
func (c *compaction) restore() (err error) {
	if c.loaded != nil {
		if err := c.check(); err != nil {
			return err
		}
	}
	if c.loaded, err = c.source.fill(c.memory); err != nil {
		return err
	}
	compact.Delete(c.memory)
	if c.want == "" {
		c.want, err = c.answer()
	}
	if c.pruned {
		compact.Prune(c.memory, true, true)
	}
	return err
}

func (c *compaction) answer() (string, error) {
	query, err := scanlab.ParseQuery(c.source.schema, "select count(*), sum(aid), sum(bid) from accounts where filler = ''")
	if err != nil {
		return "", err
	}
	scan, err := scanlab.NewScan(c.loaded, query, scanlab.Tuned, scanlab.Options{})
	if err != nil {
		return "", err
	}
	scan.Run(0, c.loaded.Pages())
	answer, err := scan.Answer()
	return answer.String(), err
}

func (c *compaction) check() error {
	got, err := c.answer()
	if err == nil && got != c.want {
		err = fmt.Errorf("the compacted pages answer %s, where before they answered %s", got, c.want)
	}
	return err
}

type compactJob struct {
	*compaction
	change func(pages []byte) int64
	tuples int64
}

func (j *compactJob) run(slice int) error {
	const sliceBytes = slicePages * scanlab.PageSize
	j.tuples += j.change(j.memory[slice*sliceBytes : min((slice+1)*sliceBytes, len(j.memory))])
	return nil
}

func (j *compactJob) finish() (outcome, error) { return outcome{Tuples: j.tuples}, j.check() }
