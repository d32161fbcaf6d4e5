package agent_test

import (
	"context"
	"fmt"
	"log"
	"os/exec"

	"github.com/cacheprof/cacheprof/agent"
	"github.com/cacheprof/cacheprof/probes/events"
	"github.com/cacheprof/cacheprof/probes/numa"
)

// This records a command's page faults and its calls of write, as root. It prints
// "page-faults and 100 calls until exit status 0". The profile's Write method would save it for
// "cacheprof top" and "go tool pprof".
func Example() {
	ctx := context.Background()
	faults, err := events.Parse("page-faults")
	if err != nil {
		log.Fatal(err)
	}
	dd := exec.Command("dd", "if=/dev/zero", "of=/dev/null", "count=100", "status=none")
	recording, err := agent.Record(ctx, agent.Command(dd, numa.Binding{}), agent.RecordOptions{Events: faults, Count: []string{"write"}})
	if err != nil {
		log.Fatal(err)
	}
	recording.Wait(ctx)
	profile, outcome, err := recording.Stop(ctx)
	if err != nil {
		log.Fatal(err)
	}

	var calls int64
	for _, sample := range profile.Sample {
		calls += sample.Value[1]
	}
	fmt.Println(profile.SampleType[0].Type, "and", calls, profile.SampleType[1].Type, "until exit status", outcome.Status)
}

// This counts a command's CPU time and the default hardware events. Those that the host lacks say why.
func ExampleCount() {
	ctx := context.Background()
	counting, err := agent.Count(ctx, agent.Command(exec.Command("true"), numa.Binding{}), events.Defaults(), agent.CountOptions{})
	if err != nil {
		log.Fatal(err)
	}
	counting.Wait(ctx)
	counts, _, err := counting.Stop()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(counts[0].Event, counts[0].Value > 0)
}
