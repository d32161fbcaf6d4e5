// A program whose main comes from a library.
typedef int nothing;
