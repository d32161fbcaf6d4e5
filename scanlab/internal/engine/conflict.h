// The server's checks for serializable conflicts and old snapshots, which usually do nothing.
// As in the server, the conflict check has its own translation unit, so no compiler removes it.
#pragma once

#include "visibility.h"

struct snapshot {
	bool serializable;
	uint32_t horizon;   // transactions from here on are concurrent with the scan
	uint64_t too_old;   // the page LSN past which the snapshot is too old, or 0 for no limit
	uint64_t conflicts; // where the server would record a conflict or raise an error
};

ENGINE bool conflict_check_needed(const struct snapshot *snapshot);
ENGINE void check_conflict_out(struct snapshot *snapshot, const struct heap_tuple *tuple,
                               bool visible);

ALWAYS_INLINE void test_old_snapshot(struct snapshot *snapshot, const uint8_t *page)
{
	if (snapshot->too_old != 0 && load64(page) > snapshot->too_old)
		snapshot->conflicts++;
}
