// Two query plans in the manner of the executor of 2005, over the engine's scans and slots.
// Each node evaluates expressions in a region of its own, and resets it before the next tuple.
#pragma once

#include "functions.h"
#include "heapscan.h"
#include "region.h"

enum { AID, ACCOUNT_BID, ABALANCE, FILLER, ACCOUNT_COLUMNS };
enum { BRANCH_BID };

// All but the first are for one tuple's expressions.
enum { QUERY_REGION, SCAN_REGION, JOIN_REGION, GROUP_REGION, REGIONS };

// Each call of region_reset is in a function of its own, so that a profile can tell them apart.
enum site {
	SITE_SCAN,
	SITE_JOIN,
	SITE_HASH,
	SITE_BUCKET,
	SITE_PAIR,
	SITE_MATCH,
	SITE_FILL,
	SITE_RETRIEVE,
	SITES,
};

struct reset_counts {
	uint64_t resets, clearings;
};

struct pages {
	const uint8_t *first;
	uint32_t count;
};

struct relation {
	struct scan scan;
	struct table table;
	struct heap_scan heap;
	struct slot slot;
	next_tuple_fn *next_tuple;
};

// One row of the join's answer.
struct group {
	int64_t bid, sum;
	double average;
};

enum { SEND_BUFFER_BYTES = 8192 };

struct plan {
	struct reset_counts counts[SITES];
	struct region regions[REGIONS];
	struct relation accounts, branches;

	struct join {
		struct slot *(*outer)(struct plan *plan, struct relation *relation);
		struct call hash, equal;
		struct branch **buckets;
		uint32_t mask;
		struct slot *account; // the one being matched
		uint32_t account_hash;
		struct branch *candidate;
		struct slot branch; // holds the candidate while it is compared
		struct joined {
			datum bid, abalance;
			const struct heap_tuple *branch;
		} result;
	} join;

	struct grouping {
		const struct joined *(*child)(struct plan *plan);
		struct call hash, equal, sum, average;
		struct entry **buckets;
		uint32_t mask;
		struct slot key; // holds an entry's first row while it is compared
		struct group *groups;
		uint32_t group_count;
	} grouping;

	struct client {
		uint8_t buffer[SEND_BUFFER_BYTES];
		size_t filled;
		uint64_t rows, checksum;
	} client;
};

// This has no branch, so that counting costs every variant the same.
ALWAYS_INLINE void count_reset(struct plan *plan, enum site site, bool cleared)
{
	plan->counts[site].resets++;
	plan->counts[site].clearings += cleared;
}

struct plan *plan_new(enum reset_variant variant, struct pages accounts, struct pages branches);
void plan_free(struct plan *plan);

// Makes the accounts' scan go on from another page.
void plan_seek(struct plan *plan, uint32_t first, uint32_t end);

struct slot *scan_relation(struct plan *plan, struct relation *relation);
datum fetch_column(struct slot *slot, int column);

// Each of these takes so many rows through a plan. With the last, it also sees the input end.
void join_rows(struct plan *plan, uint32_t rows, bool last, uint32_t branches);
void select_rows(struct plan *plan, uint32_t rows, bool last);
