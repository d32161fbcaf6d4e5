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

	// Deforming resumes from here.
	int deformed;
	size_t offset;
	bool shifted; // a NULL came before, so cached offsets don't hold

	// In the server each kind of slot brings its own.
	void (*deform)(struct slot *slot, int count);
};

ENGINE void slot_init(struct slot *slot, struct scan *scan);
ENGINE void slot_store(struct slot *slot, const struct heap_tuple *tuple);

// Makes values and nulls valid for the first count columns.
ENGINE void slot_fetch_columns(struct slot *slot, int count);
