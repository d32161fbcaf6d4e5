#include "slot.h"

ALWAYS_INLINE datum fetch_datum(const struct column *column, const uint8_t *value)
{
	int length = column->length;
	bool by_value = length == 8 || length == 4 || length == 2 || length == 1;

	return by_value ? load_integer(value, length) : (datum)value;
}

static OUT_OF_LINE void deform_tuple(struct slot *slot, int count)
{
	const uint8_t *tuple = slot->tuple->header;
	const uint8_t *data = tuple_data(tuple);
	bool has_nulls = tuple_has_nulls(tuple);
	int stored = tuple_column_count(tuple);
	size_t offset = slot->offset;
	bool after_null = slot->after_null;
	int i;

	for (i = slot->deformed; i < count && i < stored; i++) {
		const struct column *column = &slot->columns[i];

		if (has_nulls && tuple_is_null(tuple, i)) {
			slot->values[i] = 0;
			slot->nulls[i] = true;
			after_null = true;
			continue;
		}

		if (!after_null && column->cached_offset >= 0)
			offset = column->cached_offset;
		else if (column->length == VARLENA)
			offset = varlena_start(data, offset, column->align);
		else
			offset = align_up(offset, column->align);

		slot->values[i] = fetch_datum(column, data + offset);
		slot->nulls[i] = false;
		offset += column->length == VARLENA ? varlena_size(data + offset) : (size_t)column->length;
	}
	slot->deformed = i;
	slot->offset = offset;
	slot->after_null = after_null;
}

ENGINE OUT_OF_LINE void slot_fetch_columns(struct slot *slot, int count)
{
	slot->deform(slot, count);

	for (; unlikely(slot->deformed < count); slot->deformed++) {
		const struct column *column = &slot->columns[slot->deformed];

		slot->nulls[slot->deformed] = column->missing == NULL;
		slot->values[slot->deformed] = column->missing ? fetch_datum(column, column->missing) : 0;
	}
}

ENGINE OUT_OF_LINE void slot_store(struct slot *slot, const struct heap_tuple *tuple)
{
	slot->tuple = tuple;
	slot->deformed = 0;
	slot->offset = 0;
	slot->after_null = false;
}

ENGINE void slot_init(struct slot *slot, struct scan *scan)
{
	slot->columns = scan->columns;
	slot->values = context_alloc(&scan->memory, scan->column_count * sizeof *slot->values);
	slot->nulls = context_alloc(&scan->memory, scan->column_count * sizeof *slot->nulls);
	slot->deform = deform_tuple;
}
