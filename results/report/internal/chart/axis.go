package chart

import (
	"math"
	"slices"
	"strconv"

	"github.com/aclements/go-moremath/scale"
)

const (
	smallChange = 5.0  // percent; up to here a stretched axis is nearly linear
	largeChange = 40.0 // percent; a linear axis that reaches it hides the small changes
	farthest    = 1e9  // values are held within it, so that the arithmetic stays finite
)

// An axis always includes 0.
type axis struct {
	low, high float64
	ticks     []float64
	change    bool
	stretched bool // near 0, so that 2% shows beside 90%
}

func newAxis(points []Point, change bool, maxTicks int) axis {
	a := axis{change: change}
	small := false
	for _, p := range points {
		a.low, a.high = min(a.low, p.Low, p.Value), max(a.high, p.High, p.Value)
		if p.Published != nil {
			a.low, a.high = min(a.low, *p.Published), max(a.high, *p.Published)
		}
		small = small || math.Abs(p.Value) < smallChange
	}
	a.low, a.high = max(a.low, -farthest), min(a.high, farthest)
	if a.high-a.low < 1/farthest {
		a.high = 1
	}

	if a.stretched = change && small && max(-a.low, a.high) > largeChange; a.stretched {
		a.low, a.high = min(a.low, -smallChange), max(a.high, smallChange)
		if a.low < -50 {
			a.low = min(a.low, -100) // the end of the scale gets a tick
		}
		a.ticks = []float64{0}
		for _, sign := range []float64{-1, 1} {
			last := 0.0
			for _, size := range []float64{2, 5, 10, 20, 50, 100, 200, 500, 1e3, 1e4, 1e5} {
				tick := sign * size
				if a.low <= tick && tick <= a.high && math.Abs(a.position(tick)-a.position(last)) > 0.6/float64(maxTicks) {
					a.ticks, last = append(a.ticks, tick), tick
				}
			}
		}
		slices.Sort(a.ticks)
		return a
	}
	linear, options := scale.Linear{Min: a.low, Max: a.high}, scale.TickOptions{Max: maxTicks}
	linear.Nice(options)
	a.low, a.high = linear.Min, linear.Max
	a.ticks, _ = linear.Ticks(options)
	return a
}

// position runs from 0 to 1.
func (a axis) position(value float64) float64 {
	warp := func(x float64) float64 {
		if a.stretched {
			return math.Asinh(2 * x / smallChange)
		}
		return x
	}
	return (warp(min(max(value, a.low), a.high)) - warp(a.low)) / (warp(a.high) - warp(a.low))
}

func (a axis) label(tick float64) string {
	s := strconv.FormatFloat(tick, 'g', 6, 64)
	switch {
	case tick == 0:
		return "0"
	case !a.change:
		return s
	case tick > 0:
		return "+" + s + "%"
	}
	return s + "%"
}
