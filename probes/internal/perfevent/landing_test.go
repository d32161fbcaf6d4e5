package perfevent

import "testing"

func TestLandingCheck(t *testing.T) {
	for name, c := range map[string]struct {
		landing Landing
		works   bool
	}{
		"just after the load":                  {Landing{Stalled: 0.96, AfterLoad: 0.98}, true},
		"on the load":                          {Landing{Stalled: 0.96, AfterLoad: 0.02}, false},
		"later half of the time":               {Landing{Stalled: 0.96, AfterLoad: 0.5}, false},
		"an emulator that stops anywhere":      {Landing{Stalled: 0.05, AfterLoad: 0.25}, true},
		"an emulator that stops after a block": {Landing{}, false},
	} {
		if err := c.landing.Check(); (err == nil) != c.works {
			t.Errorf("%s: %v", name, err)
		}
	}
}
