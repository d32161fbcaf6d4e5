// A slot holds the current tuple, and as many of its columns as have been asked for.
#pragma once

#include "scan.h"
#include "visibility.h"

// An integer, or the address of a longer value.
typedef int64_t datum;

struct slot {
	const struct heap_tuple *tuple;
	const struct column *columns;
	datum *values;
	bool *nulls;

	// To deform a tuple is to split it into columns. That resumes from here.
	int deformed;    // columns so far
	size_t offset;   // where the last of them ends
	bool after_null; // a NULL came before, so cached offsets don't hold

	// Called through a pointer, since the server has one for each kind of slot.
	void (*deform)(struct slot *slot, int count);
};

ENGINE void slot_init(struct slot *slot, struct scan *scan);
ENGINE void slot_store(struct slot *slot, const struct heap_tuple *tuple);

// Makes values and nulls valid for the first count columns.
ENGINE void slot_fetch_columns(struct slot *slot, int count);
