package compare

import (
	"context"
	"errors"
	"testing"

	"github.com/cacheprof/cacheprof/experiment"
	"github.com/cacheprof/cacheprof/probes/numa"
)

func TestEveryArmHasItsOwnName(t *testing.T) {
	c, err := New(Options{Commands: []string{"a", "a", "a"}, Names: []string{"a (2)"}})
	if err != nil || c.trials[0].Arms[1].Name != "a" || c.trials[0].Arms[2].Name != "a (3)" {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestNoArmStartsAfterAnInterrupt(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	runs := 0
	_, err := eachArm(ctx, &Comparison{}, stage{}, make([]arm, 2), experiment.Round{Order: []int{0, 1}},
		func(context.Context, string, numa.Binding) (int, error) {
			interrupt()
			runs++
			return 0, nil
		})
	if runs != 1 || !errors.Is(err, context.Canceled) {
		t.Errorf("%d arms ran: %v", runs, err)
	}
}
