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
	// Dir is where the run's files are. Until Save, that is a subfolder of the output folder that
	// no other run uses, so a run that is killed leaves the earlier results as they were.
	Dir      string
	output   string
	undo     func() // removes the folders that Begin made, if they are empty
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

// Begin makes the output folder, so that a bad one is refused before any measuring.
// If dir is empty, it is a new folder in cacheprof-out, named after the command.
func Begin(dir, command string, progress io.Writer) (*Session, error) {
	run := NewRun()
	started := run.Started.Format(timeInName)
	if dir == "" {
		dir = filepath.Join("cacheprof-out", fmt.Sprintf("%s-%s-%d", command, started, os.Getpid()))
	}
	undo, err := safefile.MakeFolder(dir)
	if err != nil {
		return nil, err
	}
	if err = safefile.Check(filepath.Join(dir, results.FileName)); err == nil {
		run.Dir, err = safefile.NewFolder(filepath.Join(dir, "unfinished-"+started))
	}
	if err != nil {
		undo()
		return nil, err
	}
	return &Session{Run: run, Dir: run.Dir, output: dir, undo: undo, progress: progress}, nil
}

// Warn records each warning once. An empty one is none.
func (s *Session) Warn(warnings ...string) {
	for _, warning := range warnings {
		if warning != "" && !slices.Contains(s.Run.Warnings, warning) {
			s.Run.Warnings = append(s.Run.Warnings, warning)
		}
	}
}

// Save writes results.json and report.html, and moves the run into the output folder, which Dir
// then names. If nothing was measured, it removes the folders that Begin made instead.
func (s *Session) Save() error {
	if len(s.Run.Rows) == 0 {
		safefile.RemoveEmptyFolder(s.Dir)
		s.undo()
		return nil
	}
	// A hook such as "git clean" may have removed it.
	if _, err := safefile.MakeFolder(s.Dir); err != nil {
		return err
	}
	if err := safefile.Write(filepath.Join(s.Dir, results.FileName), s.Run.Write); err != nil {
		safefile.RemoveEmptyFolder(s.Dir)
		return err
	}
	writeReport := func(w io.Writer) error { return report.Write(w, report.HTML, s.Run) }
	reportErr := safefile.Write(filepath.Join(s.Dir, reportName), writeReport)

	earlier, err := publish(s.output, filepath.Base(s.Dir))
	if earlier != "" {
		fmt.Fprintln(s.progress, "The earlier results are now in", render.Escape(earlier))
	}
	if err != nil {
		return fmt.Errorf("the results are in %s, and cannot be moved up from there: %w", s.Dir, err)
	}
	s.Dir, s.Run.Dir = s.output, s.output
	return reportErr
}
