package host

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/cacheprof/cacheprof/probes/events"
	"github.com/cacheprof/cacheprof/test/testbed"
)

func TestDoctorFailsARecorderThatIsBroken(t *testing.T) {
	testbed.NeedRoot(t)
	returning := func(stack string, err error) Recorder {
		return func(_ events.Event, work func()) (*profile.Profile, error) {
			work()
			return testbed.Profile("cpu-clock", testbed.Stacks{stack: {1e8}}), err
		}
	}
	for _, test := range []struct {
		record Recorder
		want   Status
		detail string
	}{
		{returning("main;probes/mem.CauseEvents;work_loop", nil), OK, "test recording"},
		{returning("[truncated];work_loop", nil), Fail, "no sample on the stack"},
		{returning("main", errors.New("the verifier refused")), Fail, "the verifier refused"},
	} {
		if got := bpf(test.record); got.Status != test.want || !strings.Contains(got.Detail, test.detail) {
			t.Errorf("got %+v, want %s with %q", got, test.want, test.detail)
		}
	}
}

func TestSamplesOfHardwareEventsMustAddUp(t *testing.T) {
	for _, test := range []struct {
		sampled, counted float64
		hardware         bool
		want             string
	}{
		{9e5, 1e6, true, "<nil>"},
		{2.5e5, 1e6, true, "25% of the count"},
		{2e6, 1e6, true, "200% of the count"},
		{2.5e5, 1e6, false, "<nil>"},
		{0, 5, true, "too rare"},
	} {
		if got := fmt.Sprint(judgeSamples(test.sampled, test.counted, test.hardware)); !strings.Contains(got, test.want) {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}
