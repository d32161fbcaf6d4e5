// tuned's text comparison.
#pragma once

#include "page.h"

ALWAYS_INLINE bool all_blank(const uint8_t *p, const uint8_t *end)
{
	typedef uint64_t chunk __attribute__((vector_size(16), aligned(1), may_alias));
	uint64_t blanks = 0x2020202020202020;

	if (end - p < (long)sizeof(chunk)) {
		while (p < end && load8(p) == ' ')
			p++;
		return p == end;
	}

	// The last chunk may overlap the one before it.
	end -= sizeof(chunk);
	NOTE_LOAD(end);

	chunk other = *(const chunk *)end ^ blanks;

	for (; p < end; p += sizeof(chunk)) {
		NOTE_LOAD(p);
		other |= *(const chunk *)p ^ blanks;
	}
	return (other[0] | other[1]) == 0;
}

// A padded text matches if it is the key and then blanks.
ALWAYS_INLINE bool text_matches(struct text text, struct text key, bool padded)
{
	if (padded ? text.length < key.length : text.length != key.length)
		return false;

	// Most texts differ at once, which is cheaper to see here than in a call.
	if (key.length > 0 &&
	    (load8(text.bytes) != key.bytes[0] || !bytes_equal(text.bytes, key.bytes, key.length)))
		return false;
	return all_blank(text.bytes + key.length, text.bytes + text.length);
}
