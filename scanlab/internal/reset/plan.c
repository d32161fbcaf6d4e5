#include "plan.h"

#include <stdlib.h>

// Of the branches only the first column is read, which is laid out like the accounts' first.
static struct column account_columns[] = {
    {.length = 4, .align = 4, .cached_offset = 0},
    {.length = 4, .align = 4, .cached_offset = 4},
    {.length = 4, .align = 4, .cached_offset = 8},
    {.length = VARLENA, .align = 4, .cached_offset = 12},
};

static void open_relation(struct relation *relation, struct pages pages, int columns)
{
	struct scan *scan = &relation->scan;
	uint32_t *map = context_alloc(&scan->memory, pages.count * sizeof *map);

	for (uint32_t block = 0; block < pages.count; block++)
		map[block] = block;
	relation->table = (struct table){
	    .buffers = pages.first,
	    .blocks = pages.count,
	    .buffer_of_block = map,
	    .chains = context_alloc(&scan->memory, pages.count * sizeof(struct hash_chain)),
	    .descriptors = context_alloc(&scan->memory, pages.count * sizeof(struct descriptor)),
	};
	index_buffers(relation->table);
	scan->columns = account_columns;
	scan->column_count = columns;
	slot_init(&relation->slot, scan);
	relation->heap.scan = scan;
	relation->heap.table = &relation->table;
	relation->heap.end_block = pages.count;
	relation->next_tuple = next_tuple_of(VARIANT_BASELINE);
}

struct plan *plan_new(enum reset_variant variant, struct pages accounts, struct pages branches)
{
	struct plan *plan = calloc(1, sizeof *plan);

	if (plan == NULL)
		abort();
	for (int i = 0; i < REGIONS; i++)
		region_init(&plan->regions[i], variant);
	open_relation(&plan->accounts, accounts, ACCOUNT_COLUMNS);
	open_relation(&plan->branches, branches, BRANCH_BID + 1);
	return plan;
}

void plan_free(struct plan *plan)
{
	for (int i = 0; i < REGIONS; i++)
		region_destroy(&plan->regions[i]);
	context_reset(&plan->accounts.scan.memory);
	context_reset(&plan->branches.scan.memory);
	free(plan);
}

void plan_seek(struct plan *plan, uint32_t first, uint32_t end)
{
	plan->accounts.heap.next_block = first;
	plan->accounts.heap.end_block = end;
}

OUT_OF_LINE struct slot *scan_relation(struct plan *plan, struct relation *relation)
{
	count_reset(plan, SITE_SCAN, region_reset(&plan->regions[SCAN_REGION]));
	return relation->next_tuple(&relation->heap, &relation->slot) ? &relation->slot : NULL;
}

OUT_OF_LINE datum fetch_column(struct slot *slot, int column)
{
	if (slot->deformed <= column)
		slot_fetch_columns(slot, column + 1);
	return slot->values[column];
}
