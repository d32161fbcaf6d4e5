package profiles

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/google/pprof/profile"
)

const (
	maxBytes    = 128 << 20  // once decompressed
	maxParts    = 8_000_000  // samples, labels, locations, lines, functions and strings
	maxFrames   = 50_000_000 // in all stacks, inlined ones included
	maxDepth    = 100_000    // frames in one stack
	maxEvents   = 64
	maxComments = 16 << 20 // bytes
)

var gzipMagic = []byte{0x1f, 0x8b}

// Read returns the valid profile at path, gzipped or not. Its errors name the file.
// The pprof library trusts its input: a file of a few kilobytes can make it allocate gigabytes.
// Read refuses such a file before that happens.
func Read(path string) (*profile.Profile, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the profile: %w", err)
	}
	defer file.Close()
	return ReadFrom(file, path)
}

// ReadFrom is Read for a file that is open.
func ReadFrom(r io.Reader, name string) (*profile.Profile, error) {
	p, err := parse(r)
	if err != nil {
		return nil, fmt.Errorf("cannot read the profile %s: %w", name, err)
	}
	return p, nil
}

func parse(r io.Reader) (*profile.Profile, error) {
	data, err := decompress(r)
	switch {
	case errors.As(err, new(*os.PathError)):
		return nil, errors.Unwrap(err)
	case err != nil:
		return nil, damaged(err)
	case len(data) > maxBytes:
		return nil, tooLarge(maxBytes>>20, "MiB once decompressed")
	case bytes.HasPrefix(data, gzipMagic): // The library would inflate it without a limit.
		return nil, errors.New("it is compressed twice; gunzip it once")
	case countParts(data, true) > maxParts:
		return nil, tooLarge(maxParts, "samples, labels, locations and names")
	}
	p, err := profile.ParseData(data)
	if err != nil {
		return nil, damaged(err)
	}
	if len(p.SampleType) == 0 {
		return nil, damaged(errors.New("it names no event"))
	}
	return p, checkSize(p)
}

// decompress reads at most one byte more than the limit.
func decompress(r io.Reader) ([]byte, error) {
	buffered := bufio.NewReader(r)
	r = buffered
	if magic, _ := buffered.Peek(len(gzipMagic)); bytes.Equal(magic, gzipMagic) {
		var err error
		if r, err = gzip.NewReader(r); err != nil {
			return nil, err
		}
	}
	return io.ReadAll(io.LimitReader(r, maxBytes+1))
}

// countParts counts the objects that decoding a protocol buffer would allocate, up to
// just past the limit. It stops at the first malformed field, as decoding would.
func countParts(message []byte, top bool) (parts int) {
	const (
		varint, fixed64, delimited, fixed32 = 0, 1, 2, 5 // wire types
		sample, location                    = 2, 4       // fields of a profile that hold other messages
		comments                            = 13         // a field of a profile that lists strings by number, in a byte or more each
		firstNested                         = 3          // Before it, a sample or location holds only numbers.
	)
	for parts <= maxParts {
		key, n := binary.Uvarint(message)
		if n <= 0 {
			break
		}
		message = message[n:]
		field, wire := key>>3, key&7
		value, n := binary.Uvarint(message)
		switch {
		case wire == fixed64 && len(message) >= 8:
			message = message[8:]
		case wire == fixed32 && len(message) >= 4:
			message = message[4:]
		case wire == varint && n > 0:
			message = message[n:]
		case wire == delimited && n > 0 && value <= uint64(len(message)-n):
			if top || field >= firstNested {
				parts++
			}
			switch {
			case top && (field == sample || field == location):
				parts += countParts(message[n:][:value], false)
			case top && field == comments:
				parts += int(value)
			}
			message = message[n:][value:]
		default:
			return parts
		}
	}
	return parts
}

// checkSize bounds the work of whoever walks the stacks. One location can stand for any number
// of inlined frames, and one string for any number of comments.
func checkSize(p *profile.Profile) error {
	if len(p.SampleType) > maxEvents {
		return tooLarge(maxEvents, "events")
	}
	text := 0
	for _, comment := range p.Comments {
		text += len(comment)
	}
	if text > maxComments {
		return tooLarge(maxComments>>20, "MiB of comments")
	}
	frames := 0
	for _, sample := range p.Sample {
		depth := 0
		for _, location := range sample.Location {
			depth += max(1, len(location.Line))
		}
		if depth > maxDepth {
			return tooLarge(maxDepth, "frames in one stack")
		}
		if frames += depth; frames > maxFrames {
			return tooLarge(maxFrames, "frames in all")
		}
	}
	return nil
}

func damaged(cause error) error {
	return fmt.Errorf("it is damaged, or not in a pprof format that this version knows (%w); 'cacheprof record' writes one", cause)
}

func tooLarge(limit int, what string) error {
	return fmt.Errorf("it is too large, with over %d %s; record less, or cut it down with 'go tool pprof -proto -focus'", limit, what)
}
