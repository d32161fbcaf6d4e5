// The plan of every variant but tuned and stream: an aggregate node over a sequential scan.
#pragma once

#include "scan.h"

struct aggregate_node;

ENGINE struct aggregate_node *executor_plan(struct scan *scan);
ENGINE void executor_run(struct aggregate_node *node, const struct table *table, uint32_t first,
                         uint32_t end);
