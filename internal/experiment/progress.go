package experiment

import (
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
	logged  time.Time
}

const (
	barSteps    = 1000
	logInterval = 10 * time.Second
)

func newProgress(w io.Writer, title string) *progress {
	p := &progress{w: w, title: title, started: time.Now()}
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		p.bar = progressbar.NewOptions(barSteps,
			progressbar.OptionSetWriter(w), progressbar.OptionSetWidth(30), progressbar.OptionShowDescriptionAtLineEnd(),
			progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetRenderBlankState(true))
	}
	return p
}

// show reports the rounds done, the share of the next one, and the rounds expected in all (0 if unknown).
func (p *progress) show(rounds int, share float64, expected int) {
	text := fmt.Sprintf("round %d", rounds+1)
	if expected > 0 {
		expected = max(expected, rounds+1)
		text += fmt.Sprintf(" of at most %d", expected)
		if done := (float64(rounds) + share) / float64(expected); done > 0 {
			left := time.Duration(float64(time.Since(p.started)) * (1 - done) / done)
			text += fmt.Sprintf(", %v left", left.Round(time.Second))
			if p.bar != nil {
				_ = p.bar.Set(int(done * barSteps))
			}
		}
	}
	p.say(text)
}

func (p *progress) say(text string) {
	text = p.title + ": " + text
	if p.bar != nil {
		p.bar.Describe(text)
	} else if time.Since(p.logged) >= logInterval {
		fmt.Fprintln(p.w, text)
		p.logged = time.Now()
	}
}

func (p *progress) close() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
