package agent

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyWorkThatOutlastsItsContextIsLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for takes, want := range map[time.Duration]error{time.Hour + stuckAfter/2: nil, 2 * time.Hour: context.DeadlineExceeded} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			finished, err := unlessStuck(ctx, func() (bool, error) {
				time.Sleep(takes)
				return true, nil
			})
			cancel()
			if !errors.Is(err, want) || finished != (want == nil) {
				t.Errorf("work of %v: %v, %v", takes, finished, err)
			}
			time.Sleep(takes)
		}
	})
}
