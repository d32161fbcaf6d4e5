// An external merge sort, in steps that can each stop after any number of tuples.
#pragma once

#include "tape.h"
#include "tuple.h"

// In the server's allocator a tuple takes 32 bytes and a header of 16.
enum { TUPLE_STRIDE = 48, BYTES_PER_TUPLE = TUPLE_STRIDE + sizeof(struct sort_item) };

enum { BLOCK_BYTES = 8192 };

struct sort {
	struct file file;
	uint64_t rows, run_rows;
	uint8_t *memory; // BYTES_PER_TUPLE for each of run_rows
	comparator *compare;
	void (*write_tuple)(struct tape *tape, const struct index_tuple *tuple);

	// The file holds the runs one after another, and then the output.
	struct tape writer;
	uint8_t block[BLOCK_BYTES];
	uint64_t loaded;

	// The run in memory, or in the merge a heap of each run's first tuple.
	struct sort_item *items;
	size_t count;
	size_t written;

	// The parts of items that quicksort has yet to order, leftmost last.
	struct part {
		size_t first, end;
	} parts[256];
	int part_count;

	struct input *inputs;
};

void sort_init(struct sort *sort, int file, uint64_t rows, uint64_t run_rows, uint8_t *memory);

// These three make a run, in this order. Each goes on until it has done the run's first `tuples`.
void sort_load(struct sort *sort, size_t tuples);
void sort_order(struct sort *sort, size_t tuples);
void sort_write(struct sort *sort, size_t tuples, bool prefetching);

// After the last run, this moves so many more tuples to the output.
void sort_merge(struct sort *sort, size_t tuples);

enum check_result { OUTPUT_OK, WRONG_COUNT, WRONG_ORDER, WRONG_CHECKSUM };

// Reads the output back, and compares it with the input made afresh.
enum check_result sort_check(struct sort *sort);
