package experiment

import (
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/kballard/go-shellquote"

	"github.com/cacheprof/cacheprof/internal/render"
	"github.com/cacheprof/cacheprof/internal/safefile"
	"github.com/cacheprof/cacheprof/probes/host"
	"github.com/cacheprof/cacheprof/results"
	"github.com/cacheprof/cacheprof/results/report"
)

// A Session gathers the experiments of one command into one output folder.
type Session struct {
	Run *results.Run
	// Dir is the output folder.
	Dir      string
	undo     func() // removes the folders that Begin made
	progress io.Writer
}

// NewRun returns results without rows, for this host and this command line.
func NewRun() *results.Run {
	info := host.Describe()
	build, _ := debug.ReadBuildInfo()
	settings := map[string]string{
		"transparent huge pages": info.HugePages,
		"governor":               info.Governor,
		"page size":              humanize.IBytes(uint64(info.PageSize)),
		"virtual machine":        strconv.FormatBool(info.Virtual),
	}
	maps.DeleteFunc(settings, func(_, value string) bool { return value == "" })
	return &results.Run{
		Host: results.Host{
			Arch: info.Arch, CPU: info.CPU, Kernel: info.Kernel, Nodes: info.Nodes, CPUs: info.CPUs, LLCBytes: info.LLC,
			Settings: settings,
		},
		Command: shellquote.Join(append([]string{"cacheprof"}, render.MaskWords(os.Args[1:])...)...),
		Version: build.Main.Version,
		Started: time.Now().Truncate(time.Second),
	}
}

// Begin makes the output folder, so that a bad one is refused before any
// measuring. If dir is empty, that is a new folder with name in its own.
func Begin(dir, name string, progress io.Writer) (*Session, error) {
	s := &Session{Run: NewRun(), Dir: dir, progress: progress}
	if dir == "" {
		s.Dir = filepath.Join("cacheprof-out", fmt.Sprintf("%s-%s-%d", name, s.Run.Started.Format("20060102-150405"), os.Getpid()))
	}
	var err error
	if s.undo, err = safefile.MakeFolder(s.Dir); err != nil {
		return nil, err
	}
	s.Run.Dir = s.Dir
	if err := safefile.Check(filepath.Join(s.Dir, results.FileName)); err != nil {
		s.undo()
		return nil, err
	}
	return s, nil
}

// Warn records each warning once. An empty one is none.
func (s *Session) Warn(warnings ...string) {
	for _, warning := range warnings {
		if warning != "" && !slices.Contains(s.Run.Warnings, warning) {
			s.Run.Warnings = append(s.Run.Warnings, warning)
		}
	}
}

// Save writes results.json and report.html. If nothing was measured, it takes
// back the folders that Begin made instead.
func (s *Session) Save() error {
	if len(s.Run.Rows) > 0 {
		s.Run.Dir = s.Dir
		if err := safefile.Write(filepath.Join(s.Dir, results.FileName), s.Run.Write); err != nil {
			return err
		}
		return safefile.Write(filepath.Join(s.Dir, "report.html"), func(w io.Writer) error { return report.Write(w, report.HTML, s.Run) })
	}
	s.undo()
	return nil
}
