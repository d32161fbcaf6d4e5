package experiment

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cacheprof/cacheprof/internal/safefile"
	"github.com/cacheprof/cacheprof/results"
)

const (
	reportName = "report.html"
	timeInName = "20060102-150405"
	// lockTimeout is far longer than a run holds the lock. The user's own flock(1) may hold it for good.
	lockTimeout = 5 * time.Second
)

// publish moves a finished run from its subfolder up into the output folder. What was there first
// moves to a new subfolder, whose path it returns.
//
// No file is ever replaced, and each run is whole in some folder at every moment.
func publish(output, finished string) (earlier string, err error) {
	root, err := safefile.OpenFolder(output)
	if err != nil {
		return "", err
	}
	defer root.Close()
	folder, err := root.Open(".")
	if err != nil {
		return "", err
	}
	defer folder.Close()
	lock(folder)

	entries, err := fs.ReadDir(root.FS(), finished)
	if err != nil {
		return "", err
	}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}

	// Anything else that has one of the new names goes with the earlier run.
	displaced, started := filesOfRun(output)
	displaced = slices.DeleteFunc(append(displaced, names...), func(name string) bool {
		_, err := root.Lstat(name)
		return err != nil
	})
	if len(displaced) > 0 {
		if earlier, err = safefile.NewFolder(filepath.Join(output, "earlier-"+started.Format(timeInName))); err != nil {
			return "", err
		}
		if err := moveRun(root, ".", filepath.Base(earlier), displaced); err != nil {
			return "", err
		}
	}
	if err := moveRun(root, finished, ".", names); err != nil {
		return earlier, err
	}
	return earlier, root.Remove(finished)
}

// lock makes runs that finish together take turns. Closing the folder releases it.
func lock(folder *os.File) {
	for start := time.Now(); time.Since(start) < lockTimeout; time.Sleep(10 * time.Millisecond) {
		if err := unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB); !errors.Is(err, unix.EWOULDBLOCK) {
			return
		}
	}
}

// filesOfRun returns the files that the run in a folder may have, and when it started.
// If there is no run that can be read, it returns none and the present time.
func filesOfRun(folder string) (names []string, started time.Time) {
	run, err := results.Read(folder)
	if err != nil {
		return nil, time.Now()
	}
	for _, row := range run.Rows {
		names = append(names, row.Profile)
	}
	for _, study := range run.Studies {
		names = append(names, CallsProfileName(study.ID))
	}
	// The names come from a file, which must not be able to move anything but a profile beside it.
	names = slices.DeleteFunc(names, func(name string) bool {
		return name != filepath.Base(name) || !strings.HasSuffix(name, ".pb.gz")
	})
	return append(names, results.FileName, reportName), run.Started
}

// CallsProfileName is the name of a study's profile of counted calls, which belongs to no row.
func CallsProfileName(study string) string { return study + "-calls.pb.gz" }

// moveRun moves files between two folders of root. It links them all before it removes any.
// The results file comes last and goes first, so a folder that has it has the run's other files.
func moveRun(root *os.Root, from, to string, names []string) error {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if i := slices.Index(names, results.FileName); i >= 0 {
		names = append(slices.Delete(names, i, i+1), results.FileName)
	}
	var linked []string
	for _, name := range names {
		source, target := filepath.Join(from, name), filepath.Join(to, name)
		err := root.Link(source, target)
		if err == nil {
			linked = append(linked, source)
		} else if !errors.Is(err, fs.ErrExist) {
			err = root.Rename(source, target) // FAT has no hard links, and another user's file may not get one.
		}
		if err != nil {
			return err
		}
	}
	for _, source := range slices.Backward(linked) {
		if err := root.Remove(source); err != nil {
			return err
		}
	}
	return nil
}
