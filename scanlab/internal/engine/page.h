// PostgreSQL's heap page. After the header comes an array of line pointers, one for each item.
// Tuples fill the page from its end, so later items usually have lower addresses.
//
// Nothing here checks bounds. The engine is given only pages that package heap built or
// checked, and looks inside only the tuples that are visible.
#pragma once

#include <stdbool.h>

#include "load.h"

enum {
	PAGE_BYTES = 8192,
	PAGE_LINES = PAGE_BYTES / CACHE_LINE,
	MAX_ITEMS = 291,

	// Offsets in the page header.
	PAGE_FLAGS = 10,
	PAGE_LOWER = 12,
	PAGE_UPPER = 14,
	PAGE_ITEMS = 24,

	// Offsets in the tuple header.
	TUPLE_XMIN = 0,
	TUPLE_XMAX = 4,
	TUPLE_INFOMASK2 = 18,
	TUPLE_INFOMASK = 20,
	TUPLE_HOFF = 22,
	TUPLE_BITS = 23,
};

enum { PD_ALL_VISIBLE = 0x0004 };
enum { LP_FLAGS = 3 << 15, LP_NORMAL = 1 << 15 };
enum { HEAP_NATTS_MASK = 0x07ff };

enum {
	HEAP_HASNULL = 0x0001,
	HEAP_XMAX_KEYSHR_LOCK = 0x0010,
	HEAP_XMAX_EXCL_LOCK = 0x0040,
	HEAP_XMAX_LOCK_ONLY = 0x0080,
	HEAP_XMIN_COMMITTED = 0x0100,
	HEAP_XMIN_INVALID = 0x0200,
	HEAP_XMAX_COMMITTED = 0x0400,
	HEAP_XMAX_INVALID = 0x0800,
	HEAP_XMAX_IS_MULTI = 0x1000,
};

ALWAYS_INLINE bool page_all_visible(const uint8_t *page)
{
	return load16(page + PAGE_FLAGS) & PD_ALL_VISIBLE;
}

// A page that was never used is all zeros.
ALWAYS_INLINE int page_item_count(const uint8_t *page)
{
	int lower = load16(page + PAGE_LOWER);
	return lower <= PAGE_ITEMS ? 0 : (lower - PAGE_ITEMS) / 4;
}

// The line pointer of an item. Items count from 0 here, and from 1 in the server.
ALWAYS_INLINE uint32_t page_item(const uint8_t *page, int item)
{
	return load32(page + PAGE_ITEMS + 4 * (size_t)item);
}

ALWAYS_INLINE bool item_is_normal(uint32_t pointer)
{
	return (pointer & LP_FLAGS) == LP_NORMAL;
}

ALWAYS_INLINE const uint8_t *item_tuple(const uint8_t *page, uint32_t pointer)
{
	return page + (pointer & 0x7fff);
}

ALWAYS_INLINE uint32_t item_length(uint32_t pointer)
{
	return pointer >> 17;
}

// Columns added to the table after a tuple was written are not in it.
ALWAYS_INLINE int tuple_column_count(const uint8_t *tuple)
{
	return load16(tuple + TUPLE_INFOMASK2) & HEAP_NATTS_MASK;
}

ALWAYS_INLINE bool tuple_has_nulls(const uint8_t *tuple)
{
	return load16(tuple + TUPLE_INFOMASK) & HEAP_HASNULL;
}

// Only for a tuple that has nulls.
ALWAYS_INLINE bool tuple_is_null(const uint8_t *tuple, unsigned column)
{
	return !(load8(tuple + TUPLE_BITS + column / 8) >> column % 8 & 1);
}

ALWAYS_INLINE const uint8_t *tuple_data(const uint8_t *tuple)
{
	return tuple + load8(tuple + TUPLE_HOFF);
}

ALWAYS_INLINE size_t align_up(size_t offset, size_t align)
{
	return (offset + align - 1) & -align;
}

// A varlena is a value of variable length. It starts with a one-byte header (odd, and never
// padded), a four-byte header (even), or the byte 1 of a pointer into the TOAST table.
// Padding is zeros.
enum { VARLENA_EXTERNAL = 1, VARLENA_EXTERNAL_BYTES = 18 };

ALWAYS_INLINE size_t varlena_start(const uint8_t *data, size_t offset, size_t align)
{
	return load8(data + offset) != 0 ? offset : align_up(offset, align);
}

ALWAYS_INLINE size_t varlena_size(const uint8_t *value)
{
	uint8_t first = load8(value);
	if (unlikely(first == VARLENA_EXTERNAL))
		return VARLENA_EXTERNAL_BYTES;
	return likely(first & 1) ? first >> 1 : load32(value) >> 2;
}

// Whether the value is compressed or out of line.
ALWAYS_INLINE bool varlena_is_toasted(const uint8_t *value)
{
	uint8_t first = load8(value);
	return first == VARLENA_EXTERNAL || (first & 3) == 2;
}

struct text {
	const uint8_t *bytes;
	size_t length;
};

// Only for a value that is not toasted.
ALWAYS_INLINE struct text varlena_text(const uint8_t *value)
{
	uint8_t first = load8(value);
	if (likely(first & 1))
		return (struct text){value + 1, (first >> 1) - 1};
	return (struct text){value + 4, (load32(value) >> 2) - 4};
}
