// The vector loop, which tuned.c includes once for each instruction set. It defines the
// function SCAN_GROUPS, compiled for TARGET, whose vectors have LANES 64-bit lanes.

// The word at one offset in LANES tuples. Loads and inserts beat the gather instructions.
#define WORD(lane) load64(tuples[first + lane] + offset)
#if LANES == 2
#define WORDS                                                                                      \
	{                                                                                              \
		WORD(0), WORD(1)                                                                           \
	}
#elif LANES == 4
#define WORDS                                                                                      \
	{                                                                                              \
		WORD(0), WORD(1), WORD(2), WORD(3)                                                         \
	}
#else
#define WORDS                                                                                      \
	{                                                                                              \
		WORD(0), WORD(1), WORD(2), WORD(3), WORD(4), WORD(5), WORD(6), WORD(7)                     \
	}
#endif

static OUT_OF_LINE TARGET int SCAN_GROUPS(struct tuned *tuned, const uint8_t *page, int item,
                                          int items)
{
	typedef uint64_t vector __attribute__((vector_size(8 * LANES), aligned(8), may_alias));

	const struct shape shape = tuned->shape;
	struct lookahead ahead = tuned->ahead;
	vector kept = {0};
	int start = item;

	for (; item + GROUP <= items; item += GROUP) {
		const uint8_t *tuples[GROUP];
		vector keep[GROUP / LANES];

		if (!group_has_shape(&shape, page, item, tuples))
			break;
		look_ahead(&ahead);
		if (shape.keep == KEEP_NONE)
			continue;

		UNROLL
		for (int first = 0; first < GROUP; first += LANES) {
			size_t offset = shape.filter.offset;

			keep[first / LANES] = ~(vector){0};
			if (shape.keep == KEEP_EQUAL)
				keep[first / LANES] = (vector)(((vector)WORDS & shape.filter.mask) == shape.key);
			kept -= keep[first / LANES];
		}

		for (struct field_sum *sum = shape.sums; sum < shape.sums + shape.sum_count; sum++) {
			size_t offset = sum->field.offset;
			vector wrapped = *(vector *)sum->wrapped, upper = *(vector *)sum->upper;

			UNROLL
			for (int first = 0; first < GROUP; first += LANES) {
				vector values = ((vector)WORDS ^ sum->sign) & sum->field.mask & keep[first / LANES];

				wrapped += values;
				upper += values >> 32;
			}
			*(vector *)sum->wrapped = wrapped;
			*(vector *)sum->upper = upper;
		}
	}

	for (int lane = 0; lane < LANES; lane++)
		tuned->shape.kept += kept[lane];
	tuned->scan->tuples += item - start;
	tuned->ahead = ahead;
	return item;
}

#undef WORD
#undef WORDS
#undef SCAN_GROUPS
#undef TARGET
#undef LANES
