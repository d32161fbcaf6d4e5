package results

import "testing"

func TestCompareAtTheEdges(t *testing.T) {
	for _, test := range []struct {
		name              string
		samples, baseline []float64
		want              string
		verdict           Verdict
	}{
		{"no rounds", nil, nil, "no ratio", Unclear},
		{"one round", []float64{1}, []float64{2}, "-50.0% (one round)", Unclear},
		{"exact counts", []float64{3, 3}, []float64{2, 2}, "+50.0% [+50.0%, +50.0%]", Higher},
		{"an unfinished round", []float64{3, 3, 99}, []float64{2, 2}, "+50.0% [+50.0%, +50.0%]", Higher},
		{"only just clear", []float64{0.9997, 0.9997}, []float64{1, 1}, "-0.03% [-0.03%, -0.03%]", Lower},
		{"down to zero", []float64{0, 0, 0}, []float64{5, 5, 5}, "-100% [-100%, -100%]", Lower},
		{"up from zero", []float64{5, 5, 5}, []float64{0, 0, 0}, "no ratio", Higher},
		{"all zeros", []float64{0, 0}, []float64{0, 0}, "no ratio", Unclear},
		{"some zeros", []float64{0, 2, 1}, []float64{1, 0, 2}, "+0.0% [-100%, +564%]", Unclear},
	} {
		if c := Compare(test.samples, test.baseline); c.String() != test.want || c.Verdict != test.verdict {
			t.Errorf("%s: got %v, %s; want %s, %s", test.name, c, c.Verdict, test.want, test.verdict)
		}
	}
}
