// A tape is a range of the sort's file, written or read through a buffer.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "load.h"

struct file {
	int descriptor;
	int error; // the first errno, after which nothing is read or written
};

struct tape {
	struct file *file;
	off_t offset, end; // of what is not yet in the buffer; only reading has an end
	uint8_t *buffer;
	size_t capacity, position, filled;
};

ALWAYS_INLINE size_t min_size(size_t a, size_t b)
{
	return a < b ? a : b;
}

void tape_write(struct tape *tape, const void *bytes, size_t length);
void tape_flush(struct tape *tape);

// Returns false at the end of the tape, and after an error.
bool tape_read(struct tape *tape, void *bytes, size_t length);
