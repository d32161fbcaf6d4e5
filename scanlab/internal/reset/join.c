// select b.bid, sum(a.abalance), avg(a.abalance) from accounts a, branches b
// where a.bid = b.bid group by b.bid
#include "plan.h"

#include <stdio.h>

// As in the server, both hash tables hold tuples, which are deformed for every comparison.
struct branch {
	struct branch *next;
	uint32_t hash;
	struct heap_tuple tuple;
};

struct entry {
	struct entry *next;
	uint32_t hash;
	struct heap_tuple key;
	struct aggregate sum, average;
};

static OUT_OF_LINE datum integer_hash(struct call *call)
{
	return (uint64_t)call->args[0].value * 0x9e3779b97f4a7c15 >> 32;
}

static OUT_OF_LINE datum call_function(struct call *call, datum first, datum second)
{
	call->args[0] = (struct nullable){first, false};
	call->args[1] = (struct nullable){second, false};
	return call->function(call);
}

// A node looks its functions up as it starts, and builds the key in its per-tuple region. Nothing
// else allocates there, but this gives the region a block, as the published contexts had.
static sql_function *look_up_function(struct region *scratch, const char *name)
{
	static const struct {
		const char *signature;
		sql_function *function;
	} catalog[] = {
	    {"hash(int4)", integer_hash},
	    {"equal(int4)", integer_equal},
	    {"sum(int4)", aggregate_sum},
	    {"avg(int4)", aggregate_sum}, // which also counts
	};
	enum { SIGNATURE_BYTES = 64 };
	char *signature = region_alloc(scratch, SIGNATURE_BYTES);
	int i = 0;

	snprintf(signature, SIGNATURE_BYTES, "%s(int4)", name);
	while (strcmp(catalog[i].signature, signature) != 0)
		i++;
	return catalog[i].function;
}

static void *new_buckets(struct plan *plan, uint32_t keys, uint32_t *mask)
{
	size_t buckets = 1024;

	while (buckets < keys)
		buckets *= 2;
	*mask = buckets - 1;
	return memset(region_alloc(&plan->regions[QUERY_REGION], buckets * sizeof(void *)), 0,
	              buckets * sizeof(void *));
}

ALWAYS_INLINE datum stored_bid(struct slot *slot, const struct heap_tuple *branch)
{
	slot_store(slot, branch);
	return fetch_column(slot, BRANCH_BID);
}

static OUT_OF_LINE uint32_t hash_join_key(struct plan *plan, struct slot *slot, int column)
{
	count_reset(plan, SITE_HASH, region_reset(&plan->regions[JOIN_REGION]));
	return call_function(&plan->join.hash, fetch_column(slot, column), 0);
}

static OUT_OF_LINE void start_join(struct plan *plan, uint32_t branches)
{
	struct join *join = &plan->join;

	join->outer = scan_relation;
	slot_init(&join->branch, &plan->branches.scan);
	join->hash.function = look_up_function(&plan->regions[JOIN_REGION], "hash");
	join->equal.function = look_up_function(&plan->regions[JOIN_REGION], "equal");
	join->buckets = new_buckets(plan, branches, &join->mask);
	for (struct slot *slot; (slot = scan_relation(plan, &plan->branches)) != NULL;) {
		struct branch *branch = region_alloc(&plan->regions[QUERY_REGION], sizeof *branch);
		uint32_t hash = hash_join_key(plan, slot, BRANCH_BID);
		struct branch **bucket = &join->buckets[hash & join->mask];

		*branch = (struct branch){*bucket, hash, *slot->tuple};
		*bucket = branch;
	}
}

static OUT_OF_LINE const struct branch *scan_bucket(struct plan *plan)
{
	struct join *join = &plan->join;

	while (join->candidate != NULL) {
		const struct branch *branch = join->candidate;

		join->candidate = branch->next;
		if (branch->hash != join->account_hash)
			continue;
		count_reset(plan, SITE_BUCKET, region_reset(&plan->regions[JOIN_REGION]));
		if (call_function(&join->equal, fetch_column(join->account, ACCOUNT_BID),
		                  stored_bid(&join->branch, &branch->tuple)))
			return branch;
	}
	return NULL;
}

static OUT_OF_LINE const struct joined *project_pair(struct plan *plan, const struct branch *branch)
{
	struct join *join = &plan->join;

	count_reset(plan, SITE_PAIR, region_reset(&plan->regions[JOIN_REGION]));
	join->result = (struct joined){fetch_column(&join->branch, BRANCH_BID),
	                               fetch_column(join->account, ABALANCE), &branch->tuple};
	return &join->result;
}

static OUT_OF_LINE const struct joined *hash_join(struct plan *plan)
{
	struct join *join = &plan->join;
	const struct branch *branch;

	count_reset(plan, SITE_JOIN, region_reset(&plan->regions[JOIN_REGION]));
	while ((branch = scan_bucket(plan)) == NULL) {
		if ((join->account = join->outer(plan, &plan->accounts)) == NULL)
			return NULL;
		join->account_hash = hash_join_key(plan, join->account, ACCOUNT_BID);
		join->candidate = join->buckets[join->account_hash & join->mask];
	}
	return project_pair(plan, branch);
}

static OUT_OF_LINE void start_grouping(struct plan *plan, uint32_t groups)
{
	struct grouping *grouping = &plan->grouping;
	struct region *scratch = &plan->regions[GROUP_REGION];

	grouping->child = hash_join;
	slot_init(&grouping->key, &plan->branches.scan);
	grouping->hash.function = look_up_function(scratch, "hash");
	grouping->equal.function = look_up_function(scratch, "equal");
	grouping->sum.function = look_up_function(scratch, "sum");
	grouping->average.function = look_up_function(scratch, "avg");
	grouping->buckets = new_buckets(plan, groups, &grouping->mask);
	grouping->groups = region_alloc(&plan->regions[QUERY_REGION], groups * sizeof(struct group));
}

static OUT_OF_LINE bool match_group(struct plan *plan, const struct entry *entry, datum bid)
{
	count_reset(plan, SITE_MATCH, region_reset(&plan->regions[GROUP_REGION]));
	return call_function(&plan->grouping.equal, stored_bid(&plan->grouping.key, &entry->key), bid);
}

static OUT_OF_LINE struct entry *find_group(struct plan *plan, const struct joined *row)
{
	struct grouping *grouping = &plan->grouping;
	uint32_t hash = call_function(&grouping->hash, row->bid, 0);
	struct entry **bucket = &grouping->buckets[hash & grouping->mask];
	struct entry *entry;

	for (entry = *bucket; entry != NULL; entry = entry->next)
		if (entry->hash == hash && match_group(plan, entry, row->bid))
			return entry;
	entry = region_alloc(&plan->regions[QUERY_REGION], sizeof *entry);
	*entry = (struct entry){.next = *bucket, .hash = hash, .key = *row->branch};
	return *bucket = entry;
}

static OUT_OF_LINE void fill_groups(struct plan *plan, uint64_t limit)
{
	struct grouping *grouping = &plan->grouping;

	for (const struct joined *row; limit > 0 && (row = grouping->child(plan)) != NULL; limit--) {
		struct entry *entry = find_group(plan, row);

		call_function(&grouping->sum, (datum)&entry->sum, row->abalance);
		call_function(&grouping->average, (datum)&entry->average, row->abalance);
		count_reset(plan, SITE_FILL, region_reset(&plan->regions[GROUP_REGION]));
	}
}

static OUT_OF_LINE void retrieve_groups(struct plan *plan)
{
	struct grouping *grouping = &plan->grouping;

	for (uint32_t bucket = 0; bucket <= grouping->mask; bucket++)
		for (const struct entry *entry = grouping->buckets[bucket]; entry; entry = entry->next) {
			count_reset(plan, SITE_RETRIEVE, region_reset(&plan->regions[GROUP_REGION]));
			grouping->groups[grouping->group_count++] =
			    (struct group){stored_bid(&grouping->key, &entry->key), entry->sum.sum,
			                   (double)entry->average.sum / entry->average.count};
		}
}

OUT_OF_LINE void join_rows(struct plan *plan, uint32_t rows, bool last, uint32_t branches)
{
	if (plan->join.outer == NULL) {
		start_grouping(plan, branches);
		start_join(plan, branches);
	}
	fill_groups(plan, rows + last);
	if (last)
		retrieve_groups(plan);
}
