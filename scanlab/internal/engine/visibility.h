// Visibility to a snapshot taken after the page was written, from the tuple header alone.
#pragma once

#include "page.h"

// UNDECIDED is where the server would consult pg_xact or pg_multixact.
enum visibility { INVISIBLE, VISIBLE, UNDECIDED };

// Transaction 0 never commits. 1 (bootstrap) and 2 (frozen) always have.
enum { INVALID_XID = 0, FIRST_NORMAL_XID = 3 };

ALWAYS_INLINE bool xmax_only_locks(uint16_t infomask)
{
	// Before PostgreSQL 9.3, an exclusive lock was marked by its own bit alone.
	uint16_t kind = HEAP_XMAX_IS_MULTI | HEAP_XMAX_EXCL_LOCK | HEAP_XMAX_KEYSHR_LOCK;
	return (infomask & HEAP_XMAX_LOCK_ONLY) || (infomask & kind) == HEAP_XMAX_EXCL_LOCK;
}

// The tests come in the order of the server's HeapTupleSatisfiesMVCC.
ALWAYS_INLINE enum visibility visibility_by_hints(const uint8_t *tuple)
{
	uint16_t infomask = load16(tuple + TUPLE_INFOMASK);

	if (unlikely(!(infomask & HEAP_XMIN_COMMITTED))) {
		uint32_t xmin = load32(tuple + TUPLE_XMIN);

		if ((infomask & HEAP_XMIN_INVALID) || xmin == INVALID_XID)
			return INVISIBLE;
		if (xmin >= FIRST_NORMAL_XID)
			return UNDECIDED;
	}
	if (likely(infomask & HEAP_XMAX_INVALID) || xmax_only_locks(infomask))
		return VISIBLE;
	if (infomask & HEAP_XMAX_IS_MULTI)
		return UNDECIDED;
	if (infomask & HEAP_XMAX_COMMITTED)
		return INVISIBLE;
	return load32(tuple + TUPLE_XMAX) == INVALID_XID ? VISIBLE : UNDECIDED;
}

// The server's handle on a tuple in a buffer.
struct heap_tuple {
	const uint8_t *header;
	uint32_t length;
	uint32_t block;
	uint16_t item;
};

ENGINE enum visibility check_visibility(const struct heap_tuple *tuple);
