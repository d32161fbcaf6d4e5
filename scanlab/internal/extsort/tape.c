#include "tape.h"

#include <errno.h>
#include <unistd.h>

// Moves so many bytes between the buffer and the file.
static bool transfer(struct tape *tape, size_t length, bool writing)
{
	struct file *file = tape->file;

	for (size_t done = 0; done < length && file->error == 0;) {
		uint8_t *rest = tape->buffer + done;
		ssize_t moved = writing ? pwrite(file->descriptor, rest, length - done, tape->offset + done)
		                        : pread(file->descriptor, rest, length - done, tape->offset + done);

		if (moved > 0)
			done += moved;
		else if (moved == 0 || errno != EINTR)
			file->error = moved == 0 ? ENODATA : errno;
	}
	tape->offset += length;
	tape->position = 0;
	return file->error == 0;
}

OUT_OF_LINE void tape_flush(struct tape *tape)
{
	transfer(tape, tape->position, true);
}

static OUT_OF_LINE bool tape_fill(struct tape *tape)
{
	tape->filled = min_size(tape->capacity, tape->end - tape->offset);
	return transfer(tape, tape->filled, false) && tape->filled > 0;
}

OUT_OF_LINE void tape_write(struct tape *tape, const void *bytes, size_t length)
{
	for (size_t done = 0, part; done < length; done += part) {
		if (tape->position == tape->capacity)
			tape_flush(tape);
		part = min_size(length - done, tape->capacity - tape->position);
		memcpy(tape->buffer + tape->position, (const uint8_t *)bytes + done, part);
		tape->position += part;
	}
}

OUT_OF_LINE bool tape_read(struct tape *tape, void *bytes, size_t length)
{
	for (size_t done = 0, part; done < length; done += part) {
		if (tape->position == tape->filled && !tape_fill(tape))
			return false;
		part = min_size(length - done, tape->filled - tape->position);
		memcpy((uint8_t *)bytes + done, tape->buffer + tape->position, part);
		tape->position += part;
	}
	return true;
}
