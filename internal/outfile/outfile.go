// Package outfile writes output files whole or not at all.
//
// A file appears by rename, so a symbolic link planted at its path is replaced
// and never followed.
package outfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Check reports whether Write could create path, so that a command can refuse
// an output before it spends time measuring. It leaves nothing behind.
func Check(path string) error {
	file, err := create(path)
	if err != nil {
		return explain(path, err)
	}
	return file.Cleanup()
}

// Write replaces path with what fill writes. If fill fails, path is untouched.
func Write(path string, fill func(io.Writer) error) error {
	file, err := create(path)
	if err != nil {
		return explain(path, err)
	}
	defer file.Cleanup() //nolint:errcheck // It only removes the temporary file of a write that failed.

	buffered := bufio.NewWriter(file)
	if err := fill(buffered); err != nil {
		return explain(path, err)
	}
	if err := buffered.Flush(); err != nil {
		return explain(path, err)
	}
	return explain(path, file.CloseAtomicallyReplace())
}

func create(path string) (*renameio.PendingFile, error) {
	// As root, a rename would happily replace /dev/null or /dev/stdout.
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || filepath.Dir(path) == "/dev") {
		return nil, errors.New("it is not a regular file; name a file instead")
	}
	return renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o644))
}

// explain names the user's path in place of the temporary file's.
func explain(path string, err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok && filepath.Dir(pathErr.Path) == filepath.Dir(path) {
		err = fmt.Errorf("%w; choose another place with -o", pathErr.Err)
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}
