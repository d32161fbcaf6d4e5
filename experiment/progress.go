package experiment

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// progress shows a bar on a terminal, and now and then a line in a log.
type progress struct {
	w       io.Writer
	title   string
	bar     *progressbar.ProgressBar // nil in a log
	started time.Time
	shown   time.Time
	silence time.Duration // until the next line in a log
}

const (
	barSteps    = 1000
	barInterval = 100 * time.Millisecond

	// The silences in a log grow, so that a short run prints little, and a long one still shows that it is alive.
	firstSilence   = 10 * time.Second
	silenceGrowth  = 4
	longestSilence = 5 * time.Minute
)

func newProgress(w io.Writer, title string) *progress {
	p := &progress{w: w, title: title, started: time.Now(), silence: firstSilence}
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		p.bar = progressbar.NewOptions(barSteps,
			progressbar.OptionSetWriter(w), progressbar.OptionSetWidth(30), progressbar.OptionShowDescriptionAtLineEnd(),
			progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false))
	}
	return p
}

// show reports the rounds done, the share of the next one, and the rounds expected in all (0 if unknown).
func (p *progress) show(rounds int, share float64, expected int) {
	text, done := fmt.Sprintf("round %d", rounds+1), 0.0
	if expected > 0 {
		expected = max(expected, rounds+1)
		text += fmt.Sprintf(" of at most %d", expected)
		done = (float64(rounds) + share) / float64(expected)
	}
	if done > 0 {
		left := time.Duration(float64(time.Since(p.started)) * (1 - done) / done)
		text += fmt.Sprintf(", %v left", left.Round(time.Second))
	}
	p.say(text, done)
}

func (p *progress) say(text string, done float64) {
	switch text = p.title + ": " + text; {
	case p.bar != nil && time.Since(p.shown) >= barInterval:
		// A full bar would take itself for finished, and stay on the screen.
		_ = p.bar.Set(min(int(done*barSteps), barSteps-1))
		p.bar.Describe(text)
	case p.bar == nil && time.Since(cmp.Or(p.shown, p.started)) >= p.silence:
		fmt.Fprintln(p.w, text)
		p.silence = min(silenceGrowth*p.silence, longestSilence)
	default:
		return
	}
	p.shown = time.Now()
}

func (p *progress) close() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
