// Expressions are compiled to flat steps, and interpreted for every tuple.
#pragma once

#include "functions.h"

enum opcode {
	OP_DONE,
	OP_FETCH,        // deform the first `operand` columns
	OP_COLUMN,       // copy column `operand` to the target
	OP_IS_NULL,      // test the target in place
	OP_IS_NOT_NULL,  // likewise
	OP_CALL_STRICT,  // the target is the call's result, or NULL if an argument is
	OP_QUALIFY,      // return false unless the target is true
	OP_SKIP_IF_NULL, // skip the next step if the target is NULL
	OP_TRANSITION,   // the target is an aggregate's state, which the call advances
};

struct step {
	enum opcode opcode;
	int operand;
	struct nullable *target;
	struct call *call;
};

struct expr {
	// In the server this may be the interpreter, a shortcut or JIT-compiled code.
	bool (*evaluate)(const struct expr *expr, struct slot *slot);
	struct step *steps;
	int count;
};

// Returns NULL for a query without a filter.
ENGINE struct expr *compile_filter(struct scan *scan);
ENGINE struct expr *compile_transitions(struct scan *scan);
