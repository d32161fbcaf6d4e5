package agent

import (
	"context"
	"fmt"
	"time"
)

// stuckAfter is how long work may go on once its context is done. Work that checks its context
// returns far sooner.
const stuckAfter = 10 * time.Second

// unlessStuck returns what work returns, unless it outlasts its context by too much. Nothing can
// interrupt a read from a file system that has stopped answering, so such work is left behind.
func unlessStuck[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var (
		value, nothing T
		err            error
		done           = make(chan struct{})
	)
	go func() {
		defer close(done)
		value, err = work()
	}()
	select {
	case <-done:
	case <-ctx.Done():
	}
	select {
	case <-done:
		return value, err
	case <-time.After(stuckAfter):
		return nothing, fmt.Errorf("gave up reading the target's files, whose file system may not be answering: %w",
			context.Cause(ctx))
	}
}
