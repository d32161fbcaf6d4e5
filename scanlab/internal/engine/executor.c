#include "executor.h"
#include "expr.h"
#include "heapscan.h"

// As in the server, a node pulls tuples from its child through a pointer, evaluates
// expressions in a memory context of its own, and resets that context for every tuple.
struct scan_node {
	struct slot *(*next)(struct scan_node *node);
	next_tuple_fn *next_tuple;
	struct expr *filter;
	struct context per_tuple;
	struct slot slot;
	struct heap_scan heap;
};

struct aggregate_node {
	struct expr *transitions;
	struct context per_tuple;
	struct scan_node child;
};

static OUT_OF_LINE struct slot *fetch_tuple(struct scan_node *node)
{
	return node->next_tuple(&node->heap, &node->slot) ? &node->slot : NULL;
}

static OUT_OF_LINE struct slot *execute_scan(struct scan_node *node)
{
	for (;;) {
		context_reset(&node->per_tuple);

		struct slot *slot = fetch_tuple(node);

		if (slot == NULL || node->filter == NULL || node->filter->evaluate(node->filter, slot))
			return slot;
	}
}

static OUT_OF_LINE void advance_aggregates(struct aggregate_node *node, struct slot *slot)
{
	node->transitions->evaluate(node->transitions, slot);
	context_reset(&node->per_tuple);
}

// Counts the tuples without aggregating, and reads scan->between after each.
static OUT_OF_LINE void skip_tuples(struct scan *scan, struct scan_node *child)
{
	while (child->next(child) != NULL) {
		scan->aggregates[0].count++;
		for (size_t offset = 0; offset < scan->between_bytes; offset += CACHE_LINE)
			(void)*(const volatile uint8_t *)(scan->between + offset);
	}
}

ENGINE OUT_OF_LINE void executor_run(struct aggregate_node *node, const struct table *table,
                                     uint32_t first, uint32_t end)
{
	struct scan_node *child = &node->child;

	child->heap.table = table;
	child->heap.next_block = first;
	child->heap.end_block = end;
	if (child->heap.scan->skip) {
		skip_tuples(child->heap.scan, child);
		return;
	}
	for (struct slot *slot; (slot = child->next(child)) != NULL;)
		advance_aggregates(node, slot);
}

ENGINE struct aggregate_node *executor_plan(struct scan *scan)
{
	struct aggregate_node *node = context_alloc(&scan->memory, sizeof *node);
	struct scan_node *child = &node->child;

	node->transitions = compile_transitions(scan);
	child->next = execute_scan;
	child->next_tuple = next_tuple_of(scan->variant);
	child->filter = compile_filter(scan);
	child->heap.scan = scan;
	slot_init(&child->slot, scan);
	return node;
}
