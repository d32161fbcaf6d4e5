package results

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/cacheprof/cacheprof/internal/safefile"
)

// FileName is the name of the results file in an output folder.
const FileName = "results.json"

const format = 1

// Write writes r as a results file.
func (r *Run) Write(w io.Writer) error {
	out := *r
	out.Format = format
	// Scripts iterate over these, so they are never null.
	out.Claims = append([]Claim{}, r.Claims...)
	out.Rows = append([]Row{}, r.Rows...)
	for i, row := range out.Rows {
		if row.Metrics == nil {
			out.Rows[i].Metrics = map[string]Metric{}
		}
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(out)
}

// Read reads a results file, which may be a pipe, or the one in a folder. It refuses
// one that is damaged, of a newer format or beyond the limits in docs/formats.md.
func Read(name string) (*Run, error) {
	path, dir := name, ""
	open := os.Open
	switch info, err := os.Stat(name); {
	case err != nil:
	case info.IsDir():
		path, dir = filepath.Join(name, FileName), name
		open = func(string) (*os.File, error) { return safefile.Within(dir, FileName) }
	case info.Mode().IsRegular():
		// The profiles of /dev/stdin are not in /dev.
		if target, err := filepath.EvalSymlinks(name); err == nil {
			dir = filepath.Dir(target)
		}
	}
	file, err := open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s does not exist; name a results file, or a folder that -o made", path)
	} else if err != nil {
		return nil, err
	}
	defer file.Close()

	run, err := decode(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	run.Name, run.Dir = name, dir
	return run, nil
}

func decode(r io.Reader) (*Run, error) {
	text := transform.NewReader(r, unicode.BOMOverride(transform.Nop))
	data, err := io.ReadAll(io.LimitReader(text, maxBytes+1))
	if err != nil {
		return nil, err
	}
	if err := checkBytes(data); err != nil {
		return nil, err
	}

	// A newer format may not fit our types.
	var outline struct {
		Format int `json:"format"`
	}
	err = json.Unmarshal(data, &outline)
	switch {
	case outline.Format > format:
		return nil, fmt.Errorf("format %d is newer than this cacheprof reads (format %d); upgrade cacheprof",
			outline.Format, format)
	case err != nil:
		return nil, damaged(data, err)
	case outline.Format < 1:
		return nil, errors.New(`not a results file: it has no "format"; name the results.json that cacheprof wrote`)
	}

	run := new(Run)
	if err := json.Unmarshal(data, run); err != nil {
		return nil, damaged(data, err)
	}
	if i := slices.IndexFunc(run.Rows, func(row Row) bool { return row.Arm == "" }); i >= 0 {
		return nil, damaged(data, fmt.Errorf("row %d has no arm", i+1))
	}
	return run, run.checkCells()
}

func damaged(data []byte, err error) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		err = fmt.Errorf("line %d: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
	} else if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("unexpected %s at %q", mismatch.Value, "."+mismatch.Field)
	} else if when, ok := errors.AsType[*time.ParseError](err); ok {
		err = fmt.Errorf(`"started" is %q, not a time such as "2026-03-01T09:30:00Z"`, when.Value)
	}
	return fmt.Errorf("damaged, or not a results file: %w", err)
}
