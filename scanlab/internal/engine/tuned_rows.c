// tuned's row scan, which handles the tuples that its vector loops can't.
#include "tuned.h"
#include "tuned_text.h"
#include "visibility.h"

// A position among a tuple's columns.
struct cursor {
	const uint8_t *tuple, *data;
	bool has_nulls;
	int stored;    // columns in the tuple
	int column;    // the next one
	size_t offset; // where the one before it ends
};

ALWAYS_INLINE struct cursor cursor_on(const uint8_t *tuple)
{
	return (struct cursor){tuple, tuple_data(tuple), tuple_has_nulls(tuple),
	                       .stored = tuple_column_count(tuple)};
}

ALWAYS_INLINE bool cursor_is_null(const struct cursor *cursor, const struct column *columns,
                                  int wanted)
{
	if (unlikely(wanted >= cursor->stored))
		return columns[wanted].missing == NULL;
	return cursor->has_nulls && tuple_is_null(cursor->tuple, wanted);
}

ALWAYS_INLINE size_t value_start(const struct column *column, const uint8_t *data, size_t offset)
{
	if (column->length == VARLENA && likely(load8(data + offset) != 0))
		return offset;
	return align_up(offset, column->align);
}

// The value of a column that is not NULL, at or after the cursor.
ALWAYS_INLINE const uint8_t *cursor_seek(struct cursor *cursor, const struct column *columns,
                                         int wanted)
{
	if (unlikely(wanted >= cursor->stored))
		return columns[wanted].missing;
	if (!cursor->has_nulls && columns[wanted].cached_offset >= 0)
		return cursor->data + columns[wanted].cached_offset;

	for (; cursor->column < wanted; cursor->column++) {
		const struct column *column = &columns[cursor->column];

		if (cursor->has_nulls && tuple_is_null(cursor->tuple, cursor->column))
			continue;
		cursor->offset = value_start(column, cursor->data, cursor->offset);
		cursor->offset += column->length == VARLENA ? varlena_size(cursor->data + cursor->offset)
		                                            : (size_t)column->length;
	}
	return cursor->data + value_start(&columns[wanted], cursor->data, cursor->offset);
}

ALWAYS_INLINE bool row_passes(struct scan *scan, struct cursor cursor, struct text key)
{
	const struct filter *filter = &scan->filter;

	if (filter->kind == FILTER_NONE || filter->kind == FILTER_FALSE)
		return filter->kind == FILTER_NONE;
	if (cursor_is_null(&cursor, scan->columns, filter->column))
		return filter->kind == FILTER_IS_NULL;
	if (filter->kind == FILTER_IS_NULL || filter->kind == FILTER_IS_NOT_NULL)
		return filter->kind == FILTER_IS_NOT_NULL;

	const uint8_t *value = cursor_seek(&cursor, scan->columns, filter->column);

	if (filter->kind == FILTER_INTEGER)
		return load_integer(value, scan->columns[filter->column].length) == filter->integer;
	if (unlikely(varlena_is_toasted(value))) {
		scan->toasted++;
		return false;
	}
	return text_matches(varlena_text(value), key, filter->kind == FILTER_PADDED_TEXT);
}

ALWAYS_INLINE void aggregate_row(struct scan *scan, struct cursor cursor)
{
	for (int i = 0; i < scan->aggregate_count; i++) {
		struct aggregate *aggregate = &scan->aggregates[i];
		int column = aggregate->column;

		if (aggregate->kind != COUNT_ROWS && cursor_is_null(&cursor, scan->columns, column))
			continue;
		aggregate->count++;
		if (aggregate->kind == SUM_VALUES)
			aggregate->sum += load_integer(cursor_seek(&cursor, scan->columns, column),
			                               scan->columns[column].length);
	}
}

ENGINE OUT_OF_LINE void tuned_scan_rows(struct tuned *tuned, struct items *items)
{
	const uint8_t *page = items->page;
	struct scan *scan = tuned->scan;
	bool all_visible = page_all_visible(page);
	int end = items->count;

	items->count = end > GROUP ? end - GROUP : 0;
	for (int item = items->count; item < end; item++) {
		uint32_t pointer = items_at(items, item);

		if (!item_is_normal(pointer))
			continue;

		const uint8_t *tuple = item_tuple(page, pointer);
		enum visibility visibility = all_visible ? VISIBLE : visibility_by_hints(tuple);

		if (visibility != VISIBLE) {
			scan->undecided += visibility == UNDECIDED;
			continue;
		}
		scan->tuples++;

		struct cursor cursor = cursor_on(tuple);

		if (row_passes(scan, cursor, tuned->key))
			aggregate_row(scan, cursor);
	}
}
