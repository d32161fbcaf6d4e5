#include "executor.h"
#include "stream.h"
#include "tuned.h"

// Works out the offsets that are the same in every tuple without NULLs, like attcacheoff.
static void cache_offsets(struct column *columns, int count)
{
	size_t offset = 0;
	bool fixed = true;

	for (struct column *column = columns; column < columns + count; column++) {
		size_t aligned = align_up(offset, column->align);

		// A varlena is padded only if it has a four-byte header, so then its offset varies.
		if (column->length == VARLENA && aligned != offset)
			fixed = false;
		column->cached_offset = fixed ? (int32_t)aligned : -1;
		if (column->length == VARLENA)
			fixed = false;
		else
			offset = aligned + column->length;
	}
}

ENGINE void scan_plan(struct scan *scan)
{
	cache_offsets(scan->columns, scan->column_count);
	if (scan->variant == VARIANT_TUNED)
		scan->plan = tuned_plan(scan);
	else if (scan->variant != VARIANT_STREAM)
		scan->plan = executor_plan(scan);
}

ENGINE OUT_OF_LINE void scan_pages(struct scan *scan, struct table table, uint32_t first,
                                   uint32_t end)
{
	if (scan->variant == VARIANT_TUNED)
		tuned_scan(scan->plan, &table, first, end);
	else if (scan->variant == VARIANT_STREAM)
		scan->streamed += stream_pages(&table, first, end);
	else
		executor_run(scan->plan, &table, first, end);

	// Not a tail call: every stack keeps this function as its root.
	__asm__ volatile("");
}
