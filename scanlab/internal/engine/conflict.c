#include "conflict.h"

ENGINE OUT_OF_LINE bool conflict_check_needed(const struct snapshot *snapshot)
{
	return snapshot->serializable;
}

ENGINE OUT_OF_LINE void check_conflict_out(struct snapshot *snapshot,
                                           const struct heap_tuple *tuple, bool visible)
{
	if (!conflict_check_needed(snapshot))
		return;

	// The conflict is with a concurrent transaction that deleted a visible tuple, or that
	// inserted an invisible one.
	if (load32(tuple->header + (visible ? TUPLE_XMAX : TUPLE_XMIN)) >= snapshot->horizon)
		snapshot->conflicts++;
}
