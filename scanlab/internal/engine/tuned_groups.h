// The vector loops, which tuned_groups.c includes once for each instruction set. Its functions are
// named by WITH_VECTORS and compiled for TARGET, whose vectors have LANES 64-bit lanes.

#define VECTOR WITH_VECTORS(vector)
typedef uint64_t VECTOR __attribute__((vector_size(8 * LANES), aligned(8), may_alias));

// The word at one offset in LANES tuples. Loads and inserts beat the gather instructions.
ALWAYS_INLINE TARGET VECTOR WITH_VECTORS(gather)(const struct group *group, int first,
                                                 size_t offset)
{
	VECTOR words = {0};

	UNROLL
	for (int lane = 0; lane < LANES; lane++)
		words[lane] = load64(group_at(group, first + lane, offset));
	return words;
}

// Filters and sums the tuples whose lanes are set. Returns -1 in a lane for each that it kept.
ALWAYS_INLINE TARGET VECTOR WITH_VECTORS(aggregate_group)(struct shape *shape,
                                                          const struct group *group,
                                                          const uint64_t lanes[GROUP], bool compare)
{
	VECTOR keep[GROUP / LANES], passed_count = {0};

	UNROLL
	for (int first = 0; first < GROUP; first += LANES) {
		VECTOR passed = *(const VECTOR *)&lanes[first];

		if (compare)
			passed &= (VECTOR)((WITH_VECTORS(gather)(group, first, shape->filter.offset) &
			                    shape->filter.mask) == shape->key);
		keep[first / LANES] = passed;
		passed_count += passed;
	}

	for (struct field_sum *sum = shape->sums; sum < shape->sums_end; sum++) {
		VECTOR wrapped = *(VECTOR *)sum->wrapped, upper = *(VECTOR *)sum->upper;

		UNROLL
		for (int first = 0; first < GROUP; first += LANES) {
			VECTOR values = WITH_VECTORS(gather)(group, first, sum->field.offset);

			values = (values ^ sum->sign) & sum->field.mask & keep[first / LANES];
			wrapped += values;
			upper += values >> 32;
		}
		*(VECTOR *)sum->wrapped = wrapped;
		*(VECTOR *)sum->upper = upper;
	}
	return passed_count;
}

// Scans the first count tuples of the group at item, or returns false if it needs the row scan.
ALWAYS_INLINE TARGET bool WITH_VECTORS(scan_group)(struct tuned *tuned, struct items items,
                                                   int item, int count, enum keep keep,
                                                   VECTOR *passed_count)
{
	struct group group;
	uint64_t matches[GROUP];
	const uint64_t *lanes = &first_lanes[GROUP - count];

	look_ahead(&tuned->ahead);
	if (!group_find(&group, items, item, 0) || !group_has_shape(&group, &tuned->shape))
		return false;
	if (keep == KEEP_TEXT) {
		keep = match_texts(tuned, &group, count, matches);
		if (keep == KEEP_TEXT)
			return false;
		lanes = matches;
	}
	if (keep != KEEP_NONE)
		*passed_count -=
		    WITH_VECTORS(aggregate_group)(&tuned->shape, &group, lanes, keep == KEEP_EQUAL);
	return true;
}

ALWAYS_INLINE TARGET void WITH_VECTORS(scan_groups)(struct tuned *tuned, struct items *all,
                                                    enum keep keep)
{
	VECTOR passed_count = {0};
	struct items items = *all;
	int remaining = items.count;

	while (remaining >= GROUP &&
	       WITH_VECTORS(scan_group)(tuned, items, remaining - GROUP, GROUP, keep, &passed_count))
		remaining -= GROUP;

	// The last group overlaps items that are already scanned, whose lanes are masked out.
	if (remaining > 0 && remaining < GROUP &&
	    WITH_VECTORS(scan_group)(tuned, items, 0, remaining, keep, &passed_count))
		remaining = 0;

	for (int lane = 0; lane < LANES; lane++)
		tuned->shape.passed_count += passed_count[lane];
	tuned->scan->tuples += items.count - remaining;
	all->count = remaining;
}

static OUT_OF_LINE TARGET void WITH_VECTORS(tuned_scan_groups)(struct tuned *tuned,
                                                               struct items *items)
{
	switch (tuned->shape.keep) {
	case KEEP_NONE:
		WITH_VECTORS(scan_groups)(tuned, items, KEEP_NONE);
		break;
	case KEEP_ALL:
		WITH_VECTORS(scan_groups)(tuned, items, KEEP_ALL);
		break;
	case KEEP_EQUAL:
		WITH_VECTORS(scan_groups)(tuned, items, KEEP_EQUAL);
		break;
	default:
		WITH_VECTORS(scan_groups)(tuned, items, KEEP_TEXT);
		break;
	}
}

// Sets each shape's lanes, and says whether every tuple of the group has one of the two.
ALWAYS_INLINE TARGET bool WITH_VECTORS(group_has_pair)(const struct group *group,
                                                       struct shape *const pair[2],
                                                       uint64_t lanes[2][GROUP])
{
	VECTOR neither = {0};
	uint64_t any = 0;

	UNROLL
	for (int first = 0; first < GROUP; first += LANES) {
		VECTOR words = WITH_VECTORS(gather)(group, first, SHAPE_WORD);
		VECTOR one = (VECTOR)((words & pair[0]->header_mask) == pair[0]->header);
		VECTOR other = (VECTOR)((words & pair[1]->header_mask) == pair[1]->header);

		*(VECTOR *)&lanes[0][first] = one;
		*(VECTOR *)&lanes[1][first] = other;
		neither |= ~(one | other);
	}
	for (int lane = 0; lane < LANES; lane++)
		any |= neither[lane];
	return any == 0;
}

// Each shape reads its fields from all the tuples of a group, and keeps those of its own.
static OUT_OF_LINE TARGET void WITH_VECTORS(tuned_scan_pairs)(struct tuned *tuned,
                                                              struct items *all)
{
	struct shape *const pair[2] = {&tuned->shape, &tuned->second};
	size_t last_word =
	    pair[0]->last_word > pair[1]->last_word ? pair[0]->last_word : pair[1]->last_word;
	VECTOR passed_count[2] = {{0}, {0}};
	struct items items = *all;

	for (; items.count >= GROUP; items.count -= GROUP) {
		struct group group;
		uint64_t lanes[2][GROUP];

		look_ahead(&tuned->ahead);
		if (!group_find(&group, items, items.count - GROUP, last_word) ||
		    !WITH_VECTORS(group_has_pair)(&group, pair, lanes))
			break;
		UNROLL
		for (int i = 0; i < 2; i++) {
			if (pair[i]->keep != KEEP_NONE)
				passed_count[i] -= WITH_VECTORS(aggregate_group)(pair[i], &group, lanes[i],
				                                                 pair[i]->keep == KEEP_EQUAL);
		}
	}
	for (int lane = 0; lane < LANES; lane++) {
		pair[0]->passed_count += passed_count[0][lane];
		pair[1]->passed_count += passed_count[1][lane];
	}
	tuned->scan->tuples += all->count - items.count;
	all->count = items.count;
}

#undef VECTOR
#undef WITH_VECTORS
#undef TARGET
#undef LANES
