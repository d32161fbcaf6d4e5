package flame

import (
	"io"
	"strings"
	"testing"

	"github.com/cacheprof/cacheprof/test/testbed"
)

func TestAMalformedProfileIsAnError(t *testing.T) {
	good, bad := testbed.Profile("cycles", testbed.Stacks{"main": {1}}), testbed.Profile("cycles", testbed.Stacks{"main": {1}})
	bad.Sample[0].Value = []int64{1, 2}
	for _, err := range []error{WriteHTML(io.Discard, bad, Options{}), WriteSVG(io.Discard, good, Options{Base: bad})} {
		if err == nil || !strings.Contains(err.Error(), "malformed") {
			t.Errorf("got %v", err)
		}
	}
}
