package agent

import (
	"cmp"
	"context"

	"github.com/cacheprof/cacheprof/probes/counters"
	"github.com/cacheprof/cacheprof/probes/events"
)

// CountOptions adjust [Count].
type CountOptions struct {
	// Paused leaves counting off until Enable is called.
	Paused bool
	// Required refuses an event that the host cannot count, before a command has run. Otherwise
	// its count says why it is unavailable.
	Required bool
	// NoPages leaves a command's memory unexamined, so that nothing at all is done while it runs.
	NoPages bool
}

// A Counting adds up events in a target. It must be stopped.
type Counting struct {
	session
	events   []events.Event
	required bool
	set      *counters.Set
	coverage coverage
}

// Count starts to count events in a target. If it fails, or the context is done before it has
// started, a command has not run. The context has no effect afterwards.
func Count(ctx context.Context, target Target, evs []events.Event, options CountOptions) (*Counting, error) {
	c := &Counting{events: evs, required: options.Required}
	if command, ok := target.(*command); ok {
		command.noPages = options.NoPages
	}
	if err := c.start(ctx, target, c, options.Paused); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *Counting) attach(_ context.Context, scopes []counters.Scope) (err error) {
	c.close()
	if c.set, err = counters.Open(c.events, scopes...); err != nil {
		return err
	}
	if err := c.set.Err(); err != nil && c.required {
		return err
	}
	return c.coverage.start(c.target, scopes)
}

func (c *Counting) setEnabled(enabled bool) error {
	return setEnabled(c.set, enabled)
}

func setEnabled(set *counters.Set, enabled bool) error {
	if enabled {
		return set.Enable()
	}
	return set.Disable()
}

// Stop returns a count for each event, in order.
func (c *Counting) Stop() ([]events.Count, Outcome, error) {
	defer c.close()
	disableErr := c.Disable()
	missed := c.coverage.missed(c.target) // while a command's descendants still exist
	outcome, err := c.stop()
	if err = cmp.Or(err, disableErr); err != nil {
		return nil, outcome, err
	}
	reading, err := c.set.Read()
	counts := reading.Counts()
	for i, count := range counts {
		if missed != "" && count.Unavailable == "" {
			counts[i] = events.Count{Event: count.Event, Hardware: count.Hardware, Unavailable: missed}
		}
	}
	return counts, outcome, err
}

func (c *Counting) close() {
	c.coverage.close()
	if c.set != nil {
		c.set.Close()
		c.set = nil
	}
}
