#include "sort.h"

// How many tuples ahead the writing of a run prefetches.
enum { DISTANCE = 8 };

static OUT_OF_LINE void write_index_tuple(struct tape *tape, const struct index_tuple *tuple)
{
	uint32_t length = tuple->bytes;

	tape_write(tape, &length, sizeof length);
	tape_write(tape, tuple, length);
}

void sort_init(struct sort *sort, int file, uint64_t rows, uint64_t run_rows, uint8_t *memory)
{
	*sort = (struct sort){
	    .file = {.descriptor = file},
	    .rows = rows,
	    .run_rows = run_rows,
	    .memory = memory,
	    .compare = compare_index_tuples,
	    .write_tuple = write_index_tuple,
	    .writer = {.file = &sort->file, .buffer = sort->block, .capacity = BLOCK_BYTES},
	    .items = (struct sort_item *)memory,
	};
}

OUT_OF_LINE void sort_load(struct sort *sort, size_t tuples)
{
	uint8_t *storage = (uint8_t *)(sort->items + sort->run_rows);

	for (; sort->count < tuples; sort->count++) {
		struct index_tuple *tuple = (struct index_tuple *)(storage + sort->count * TUPLE_STRIDE);

		form_index_tuple(tuple, sort->loaded++);
		sort->items[sort->count] = item_of(tuple, 0);
	}
	sort->parts[0] = (struct part){0, sort->count};
	sort->part_count = 1;
}

static OUT_OF_LINE void insertion_sort(const struct sort *sort, struct part part)
{
	struct sort_item *items = sort->items;

	for (size_t i = part.first + 1; i < part.end; i++) {
		struct sort_item item = items[i];
		size_t hole = i;

		for (; hole > part.first && sort->compare(&item, &items[hole - 1]) < 0; hole--)
			items[hole] = items[hole - 1];
		items[hole] = item;
	}
}

static struct sort_item median(comparator *compare, const struct sort_item *a,
                               const struct sort_item *b, const struct sort_item *c)
{
	bool a_first = compare(a, b) < 0;

	if (a_first == (compare(b, c) < 0))
		return *b;
	return a_first == (compare(a, c) < 0) ? *c : *a;
}

// Returns a split with the smaller items before it, and at least one item on each side.
static OUT_OF_LINE size_t partition(const struct sort *sort, struct part part)
{
	comparator *compare = sort->compare;
	struct sort_item *left = sort->items + part.first, *right = sort->items + part.end - 1;
	struct sort_item pivot = median(compare, left, left + (right - left) / 2, right);

	for (;; left++, right--) {
		while (compare(left, &pivot) < 0)
			left++;
		while (compare(right, &pivot) > 0)
			right--;
		if (left >= right)
			return right - sort->items + 1;

		struct sort_item item = *left;

		*left = *right;
		*right = item;
	}
}

// Quicksort, left part first, which can stop once the first tuples are in their final places.
OUT_OF_LINE void sort_order(struct sort *sort, size_t tuples)
{
	enum { SMALL = 8, MAX_PARTS = sizeof sort->parts / sizeof *sort->parts };

	while (sort->part_count > 0 && sort->parts[sort->part_count - 1].first < tuples) {
		struct part part = sort->parts[--sort->part_count];

		// Random keys come nowhere near MAX_PARTS.
		if (part.end - part.first <= SMALL || sort->part_count + 2 > MAX_PARTS) {
			insertion_sort(sort, part);
			continue;
		}

		size_t split = partition(sort, part);

		sort->parts[sort->part_count++] = (struct part){split, part.end};
		sort->parts[sort->part_count++] = (struct part){part.first, split};
	}
}

// Sorting moved the items and not their tuples, so each tuple is at a random address.
ALWAYS_INLINE void write_run(struct sort *sort, size_t tuples, bool prefetching)
{
	for (size_t i = sort->written; i < tuples; i++) {
		if (prefetching && i + DISTANCE < sort->count)
			prefetch((const uint8_t *)sort->items[i + DISTANCE].tuple);
		sort->write_tuple(&sort->writer, sort->items[i].tuple);
	}
}

static OUT_OF_LINE void write_run_baseline(struct sort *sort, size_t tuples)
{
	write_run(sort, tuples, false);
}

static OUT_OF_LINE void write_run_prefetch(struct sort *sort, size_t tuples)
{
	write_run(sort, tuples, true);
}

OUT_OF_LINE void sort_write(struct sort *sort, size_t tuples, bool prefetching)
{
	(prefetching ? write_run_prefetch : write_run_baseline)(sort, tuples);
	sort->written = tuples;
	if (sort->written == sort->count)
		sort->written = sort->count = 0;
}
