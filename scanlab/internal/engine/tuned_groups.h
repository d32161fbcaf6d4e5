// The vector loop, which tuned.c includes once for each instruction set. It defines the
// function SCAN_GROUPS, compiled for TARGET, whose vectors have LANES 64-bit lanes.

// The word at one offset in LANES tuples. Loads and inserts beat the gather instructions.
#define WORD(lane) load64(tuples[first + lane] + offset)
#if LANES == 2
#define WORDS WORD(0), WORD(1)
#elif LANES == 4
#define WORDS WORD(0), WORD(1), WORD(2), WORD(3)
#else
#define WORDS WORD(0), WORD(1), WORD(2), WORD(3), WORD(4), WORD(5), WORD(6), WORD(7)
#endif

static OUT_OF_LINE TARGET int SCAN_GROUPS(struct tuned *tuned, const uint8_t *page, int items)
{
	typedef uint64_t vector __attribute__((vector_size(8 * LANES), aligned(8), may_alias));

	struct shape *shape = &tuned->shape;
	vector kept = {0};
	int left = items;

	for (; left > 0; left -= GROUP) {
		// The last group is filled up with items already taken, which its lanes leave out.
		int fresh = left < GROUP ? left : GROUP;
		const uint64_t *lanes = &first_lanes[GROUP - fresh];
		const uint8_t *tuples[GROUP];
		uint64_t matches[GROUP];
		enum keep filter = shape->keep;

		if (!group_has_shape(shape, page, left - fresh, tuples))
			break;
		if (filter == KEEP_TEXT) {
			filter = match_texts(tuned, tuples, fresh, matches);
			if (filter == KEEP_TEXT)
				break;
			lanes = matches;
		}
		look_ahead(&tuned->ahead);
		if (filter == KEEP_NONE)
			continue;

		vector keep[GROUP / LANES];

		UNROLL
		for (int first = 0; first < GROUP; first += LANES) {
			size_t offset = shape->filter.offset;
			vector passed = *(const vector *)&lanes[first];

			if (filter == KEEP_EQUAL)
				passed &= (vector)(((vector){WORDS} & shape->filter.mask) == shape->key);
			keep[first / LANES] = passed;
			kept -= passed;
		}

		for (struct field_sum *sum = shape->sums; sum < shape->sums + shape->sum_count; sum++) {
			size_t offset = sum->field.offset;
			vector wrapped = *(vector *)sum->wrapped, upper = *(vector *)sum->upper;

			UNROLL
			for (int first = 0; first < GROUP; first += LANES) {
				vector values =
				    ((vector){WORDS} ^ sum->sign) & sum->field.mask & keep[first / LANES];

				wrapped += values;
				upper += values >> 32;
			}
			*(vector *)sum->wrapped = wrapped;
			*(vector *)sum->upper = upper;
		}
	}

	left = left > 0 ? left : 0;
	for (int lane = 0; lane < LANES; lane++)
		shape->kept += kept[lane];
	tuned->scan->tuples += items - left;
	return left;
}

#undef WORD
#undef WORDS
#undef SCAN_GROUPS
#undef TARGET
#undef LANES
