// Operators and aggregate transitions, behind one calling convention as in the server's
// function manager.
#pragma once

#include "slot.h"

struct nullable {
	datum value;
	bool null;
};

struct call;
typedef datum sql_function(struct call *call);

struct call {
	sql_function *function;
	struct scan *scan;
	struct nullable args[2];
	bool returned_null;
};

ENGINE sql_function integer_equal, text_equal, padded_text_equal;

// A transition takes the state and an input, and returns the new state.
ENGINE sql_function aggregate_count, aggregate_sum;
