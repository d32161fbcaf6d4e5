package disasm

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/cacheprof/cacheprof/internal/safefile"
)

const maxSourceBytes = 32 << 20

// sourceName matches the path of a source file. The headers of C++ have no extension.
var sourceName = regexp.MustCompile(
	`(?i)\.(c|h|cc|hh|cpp|hpp|cxx|hxx|[ch]\+\+|inc|inl|ipp|tcc|def|y|l|s|asm|go|rs|zig|d|f|f90|swift)$|/include/c\+\+/`)

// sources finds the source files of one binary.
//
// Whoever built the binary chose those paths, root often reads them, and the listing is then posted.
// So a path counts only if it leads to source code that the binary's owner could read too.
type sources struct {
	folder string // where the user says that they are, or empty
	binary fs.FileInfo
}

func (s sources) lines(path string) ([]string, error) {
	file, err := s.open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, statErr := os.Stat(file.Path())
	resolved, linkErr := os.Readlink(file.Path())
	if err := errors.Join(statErr, linkErr); err != nil {
		return nil, err
	}

	const othersRead = 0o004
	switch {
	case !sourceName.MatchString(resolved):
		return nil, fmt.Errorf("%s does not lead to a file that is named like source code", path)
	case info.Mode()&othersRead == 0 && owner(info) != owner(s.binary) && owner(s.binary) != 0:
		return nil, fmt.Errorf("%s is private, and the binary is another user's", path)
	case info.Size() > maxSourceBytes:
		return nil, fmt.Errorf("%s is over %d MiB", path, maxSourceBytes>>20)
	case s.folder == "" && info.ModTime().After(s.binary.ModTime()):
		return nil, fmt.Errorf("%s is newer than the binary, so its lines may have moved; "+
			"--source FOLDER takes the files there as they are", path)
	}
	text, err := io.ReadAll(io.NewSectionReader(file, 0, file.Size))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	return strings.Split(strings.ReplaceAll(strings.TrimPrefix(string(text), "\uFEFF"), "\r\n", "\n"), "\n"), nil
}

// open takes the path as it is or, in the user's folder, the longest end of it that is there.
func (s sources) open(path string) (*safefile.File, error) {
	if s.folder == "" {
		file, err := safefile.Open(nil, path)
		if err != nil {
			return nil, fmt.Errorf("%w; name its folder with --source", err)
		}
		return file, nil
	}
	for end, more := filepath.Clean("/"+path), true; more; _, end, more = strings.Cut(end, "/") {
		if file, err := safefile.Open(nil, filepath.Join(s.folder, end)); err == nil {
			return file, nil
		}
	}
	return nil, fmt.Errorf("%s is not in %s, whole or by its last names", path, s.folder)
}

func owner(info fs.FileInfo) uint32 { return info.Sys().(*syscall.Stat_t).Uid }
