#include "sort.h"

// Larger reads would push the buffers out of the cache before the merge came to them.
enum { MAX_READ_BYTES = 32 * BLOCK_BYTES };

// A run being merged, and the tuple of it that is in the heap.
struct input {
	struct tape tape;
	struct index_tuple tuple;
};

static OUT_OF_LINE bool read_index_tuple(struct tape *tape, struct index_tuple *tuple)
{
	uint32_t length;

	return tape_read(tape, &length, sizeof length) && length <= sizeof *tuple &&
	       tape_read(tape, tuple, length);
}

// Puts an item into the heap, at the hole or below it.
static OUT_OF_LINE void sift_down(struct sort *sort, size_t hole, struct sort_item item)
{
	struct sort_item *heap = sort->items;

	for (size_t child; (child = 2 * hole + 1) < sort->count; hole = child) {
		if (child + 1 < sort->count && sort->compare(&heap[child + 1], &heap[child]) < 0)
			child++;
		if (sort->compare(&item, &heap[child]) < 0)
			break;
		heap[hole] = heap[child];
	}
	heap[hole] = item;
}

// The memory that held a run now holds the heap, and an equal buffer for every run.
static OUT_OF_LINE void start_merge(struct sort *sort)
{
	size_t runs = (sort->rows + sort->run_rows - 1) / sort->run_rows;

	tape_flush(&sort->writer);
	sort->inputs = (struct input *)(sort->items + runs);

	uint8_t *buffers = (uint8_t *)(sort->inputs + runs);
	size_t share = (sort->memory + sort->run_rows * BYTES_PER_TUPLE - buffers) / runs;

	for (size_t run = 0; run < runs; run++) {
		struct input *input = &sort->inputs[run];

		input->tape = (struct tape){
		    .file = &sort->file,
		    .offset = run * sort->run_rows * RECORD_BYTES,
		    .end = min_size((run + 1) * sort->run_rows, sort->rows) * RECORD_BYTES,
		    .buffer = buffers + run * share,
		    .capacity = min_size(share, MAX_READ_BYTES),
		};
		if (read_index_tuple(&input->tape, &input->tuple))
			sort->items[sort->count++] = item_of(&input->tuple, run);
	}
	for (size_t i = sort->count / 2; i-- > 0;)
		sift_down(sort, i, sort->items[i]);
}

OUT_OF_LINE void sort_merge(struct sort *sort, size_t tuples)
{
	if (sort->inputs == NULL)
		start_merge(sort);
	for (; tuples > 0 && sort->count > 0; tuples--) {
		uint32_t run = sort->items[0].run;
		struct input *input = &sort->inputs[run];

		sort->write_tuple(&sort->writer, &input->tuple);
		if (read_index_tuple(&input->tape, &input->tuple))
			sift_down(sort, 0, item_of(&input->tuple, run));
		else
			sift_down(sort, 0, sort->items[--sort->count]);
	}
	if (sort->count == 0)
		tape_flush(&sort->writer);
}

enum check_result sort_check(struct sort *sort)
{
	struct tape output = {
	    .file = &sort->file,
	    .offset = sort->rows * RECORD_BYTES,
	    .end = sort->writer.offset,
	    .buffer = sort->memory,
	    .capacity = min_size(sort->run_rows * BYTES_PER_TUPLE, MAX_READ_BYTES),
	};
	struct index_tuple previous = {0}, tuple, input;
	uint64_t difference = 0;

	if (output.end != 2 * output.offset)
		return WRONG_COUNT;
	for (uint64_t row = 0; row < sort->rows; row++, previous = tuple) {
		if (!read_index_tuple(&output, &tuple))
			return WRONG_COUNT;
		// This avoids the comparator, which is part of what is being checked.
		if (memcmp(previous.key, tuple.key, KEY_BYTES) > 0)
			return WRONG_ORDER;
		form_index_tuple(&input, row);
		difference += index_tuple_checksum(&tuple) - index_tuple_checksum(&input);
	}
	return difference == 0 ? OUTPUT_OK : WRONG_CHECKSUM;
}
