// tuned's way with tuples in groups.
#include "tuned.h"
#include "tuned_text.h"

// The GROUP words from index GROUP - n on select a group's first n lanes.
static const uint64_t first_lanes[2 * GROUP] = {-1, -1, -1, -1, -1, -1, -1, -1};

// Where GROUP tuples are. An offset is the low half of a line pointer as it stands, with the
// LP_NORMAL bit, and the base makes up for that.
struct group {
	uintptr_t base;
	size_t offsets[GROUP];
};

ALWAYS_INLINE const uint8_t *group_at(const struct group *group, int tuple, size_t offset)
{
	uintptr_t base = group->base + offset;

	// Left to itself, the compiler spends an instruction and a register on each tuple's address.
	__asm__("" : "+r"(base));
	return (const uint8_t *)(base + group->offsets[tuple]);
}

// Finds the GROUP items from item on, and says whether they are all tuples that start more than
// reach bytes before the end of the page.
ALWAYS_INLINE bool group_find(struct group *group, struct items items, int item, size_t reach)
{
	typedef uint64_t four_pointers __attribute__((vector_size(16), aligned(4), may_alias));
	const uint8_t *pointers = items.pointers + 4 * (size_t)item;
	const four_pointers *halves = (const four_pointers *)pointers;
	uint64_t twice = 1 | 1ull << 32;

	NOTE_LOAD(pointers);
	NOTE_LOAD(pointers + sizeof *halves);

	four_pointers wrong = (halves[0] ^ LP_NORMAL * twice) | (halves[1] ^ LP_NORMAL * twice);

	if (reach > 0)
		wrong |= ((halves[0] + reach * twice) | (halves[1] + reach * twice)) & PAGE_BYTES * twice;
	if ((wrong[0] | wrong[1]) & (LP_FLAGS | PAGE_BYTES) * twice)
		return false;

	group->base = (uintptr_t)items.page - LP_NORMAL;
	UNROLL
	for (int i = 0; i < GROUP; i++)
		group->offsets[i] = load16(pointers + 4 * i);
	return true;
}

ALWAYS_INLINE bool group_has_shape(const struct group *group, const struct shape *shape)
{
	uint64_t different = 0;

	UNROLL
	for (int i = 0; i < GROUP; i++)
		different |= load64(group_at(group, i, SHAPE_WORD)) ^ shape->header;
	return (different & shape->header_mask) == 0;
}

// Compares the texts of a group's first count tuples. Returns KEEP_NONE, or KEEP_ALL of the
// lanes set in matches, or KEEP_TEXT if a value on the way lacks the usual one-byte header.
static OUT_OF_LINE enum keep match_texts(const struct tuned *tuned, const struct group *group,
                                         int count, uint64_t matches[GROUP])
{
	const uint8_t *values[GROUP];

	UNROLL
	for (int i = 0; i < GROUP; i++)
		values[i] = group_at(group, i, tuned->shape.filter.offset);

	// The tuples hop side by side, so that their chains of loads overlap. A hop over a TOAST
	// pointer's header goes nowhere, which shows at the end.
	for (int hops = tuned->shape.hops; hops > 0; hops--) {
		size_t all_short = 1;

		UNROLL
		for (int i = 0; i < GROUP; i++) {
			size_t header = load8(values[i]);

			all_short &= header;
			values[i] += header >> 1;
		}
		if (!all_short)
			return KEEP_TEXT;
	}

	bool padded = tuned->scan->filter.kind == FILTER_PADDED_TEXT;
	enum keep keep = KEEP_NONE;

	UNROLL
	for (int i = 0; i < GROUP; i++) {
		size_t header = load8(values[i]);

		if (unlikely(!(header & 1) || header == VARLENA_EXTERNAL))
			return KEEP_TEXT;
		matches[i] = 0;
		if (text_matches((struct text){values[i] + 1, (header >> 1) - 1}, tuned->key, padded) &&
		    i < count) {
			matches[i] = -1;
			keep = KEEP_ALL;
		}
	}
	return keep;
}

#define WITH_VECTORS(name) name
#define TARGET
#define LANES 2
#include "tuned_groups.h"

#ifdef __x86_64__
#define WITH_VECTORS(name) name##_avx2
#define TARGET __attribute__((target("avx2")))
#define LANES 4
#include "tuned_groups.h"

#define WITH_VECTORS(name) name##_avx512
#define TARGET __attribute__((target("avx512f")))
#define LANES 8
#include "tuned_groups.h"
#endif

ENGINE struct loops tuned_loops(enum vectors vectors)
{
	const struct loops loops_with[] = {
	    [VECTORS_BASE] = {tuned_scan_groups, tuned_scan_pairs},
#ifdef __x86_64__
	    [VECTORS_AVX2] = {tuned_scan_groups_avx2, tuned_scan_pairs_avx2},
	    [VECTORS_AVX512] = {tuned_scan_groups_avx512, tuned_scan_pairs_avx512},
#endif
	};

	return loops_with[vectors];
}
