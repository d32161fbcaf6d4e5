package flamegraph

import (
	"math"
	"slices"
	"strconv"
	"testing"
)

// luminance is relative luminance as WCAG 2 defines it.
func luminance(t *testing.T, color string) (sum float64) {
	t.Helper()
	for i, weight := range []float64{0.2126, 0.7152, 0.0722} {
		channel, err := strconv.ParseUint(color[1+2*i:][:2], 16, 8)
		if err != nil {
			t.Fatal(err)
		}
		sum += weight * math.Pow((float64(channel)/255+0.055)/1.055, 2.4)
	}
	return sum
}

func contrast(t *testing.T, lighter, darker string) float64 {
	t.Helper()
	return (luminance(t, lighter) + 0.05) / (luminance(t, darker) + 0.05)
}

func TestHeatReadsWithoutColour(t *testing.T) {
	for i := range len(heat) - 1 {
		if ratio := contrast(t, heat[i].Fill, heat[i+1].Fill); ratio < 1.1 {
			t.Errorf("step %d is only %.2f times as light as the next", i, ratio)
		}
	}
}

func TestNamesAreLegible(t *testing.T) {
	binaries := each(binaryFills, func(fill string) swatch { return swatch{Fill: fill, Ink: darkInk} })
	for _, s := range slices.Concat(heat, diverging, binaries, []swatch{grey, newCode, goneCode}) {
		if ratio := contrast(t, s.Fill, s.Ink); max(ratio, 1/ratio) < 4.5 {
			t.Errorf("%s on %s has a contrast of %.1f, under WCAG's 4.5", s.Ink, s.Fill, max(ratio, 1/ratio))
		}
	}
}
