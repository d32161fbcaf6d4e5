package flame

import (
	"io"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/test/testbed/folded"
)

func TestAMalformedProfileIsAnError(t *testing.T) {
	good, bad := folded.Profile("cycles", folded.Stacks{"main": {1}}), folded.Profile("cycles", folded.Stacks{"main": {1}})
	bad.Sample[0].Value = []int64{1, 2}
	for _, err := range []error{WriteHTML(io.Discard, bad, Options{}), WriteSVG(io.Discard, good, Options{Base: bad})} {
		if err == nil || !strings.Contains(err.Error(), "malformed") {
			t.Errorf("got %v", err)
		}
	}
}
