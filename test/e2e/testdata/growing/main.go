// Growing calls one function 10,000 times, on stacks that have to grow under it.
package main

import "sync"

//go:noinline
func descend(depth int) int {
	var frame [128]int
	if depth == 1 {
		return frame[0]
	}
	frame[depth%len(frame)] = descend(depth - 1)
	return frame[1]
}

func main() {
	var goroutines sync.WaitGroup
	for range 100 {
		goroutines.Go(func() { descend(100) })
	}
	goroutines.Wait()
}
