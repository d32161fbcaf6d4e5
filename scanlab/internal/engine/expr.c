#include "expr.h"

ALWAYS_INLINE struct nullable invoke(struct call *call)
{
	call->returned_null = false;
	datum value = call->function(call);
	return (struct nullable){value, call->returned_null};
}

static OUT_OF_LINE bool interpret_expr(const struct expr *expr, struct slot *slot)
{
	for (const struct step *step = expr->steps;; step++) {
		struct nullable *target = step->target;

		switch (step->opcode) {
		case OP_DONE:
			return true;
		case OP_FETCH:
			if (slot->deformed < step->operand)
				slot_fetch_columns(slot, step->operand);
			break;
		case OP_COLUMN:
			target->value = slot->values[step->operand];
			target->null = slot->nulls[step->operand];
			break;
		case OP_IS_NULL:
			target->value = target->null;
			target->null = false;
			break;
		case OP_IS_NOT_NULL:
			target->value = !target->null;
			target->null = false;
			break;
		case OP_CALL_STRICT:
			if (step->call->args[0].null || step->call->args[1].null)
				target->null = true;
			else
				*target = invoke(step->call);
			break;
		case OP_QUALIFY:
			if (target->null || !target->value)
				return false;
			break;
		case OP_SKIP_IF_NULL:
			if (target->null)
				step++;
			break;
		case OP_TRANSITION:
			step->call->args[0].value = target->value;
			step->call->args[0].null = target->null;
			*target = invoke(step->call);
			break;
		}
	}
}

// The steps start as zeros, so the one after the last emitted is OP_DONE.
static struct expr *new_expr(struct scan *scan, int max_steps)
{
	struct expr *expr = context_alloc(&scan->memory, sizeof *expr);

	expr->evaluate = interpret_expr;
	expr->steps = context_alloc(&scan->memory, (max_steps + 1) * sizeof *expr->steps);
	return expr;
}

static void emit(struct expr *expr, struct step step)
{
	expr->steps[expr->count++] = step;
}

static struct call *new_call(struct scan *scan, sql_function *function)
{
	struct call *call = context_alloc(&scan->memory, sizeof *call);

	call->function = function;
	call->scan = scan;
	return call;
}

static void emit_equal(struct expr *expr, struct scan *scan, sql_function *equal, datum literal,
                       struct nullable *result)
{
	struct call *call = new_call(scan, equal);

	call->args[1].value = literal;
	emit(expr, (struct step){OP_COLUMN, scan->filter.column, .target = &call->args[0]});
	emit(expr, (struct step){OP_CALL_STRICT, .target = result, .call = call});
}

ENGINE struct expr *compile_filter(struct scan *scan)
{
	const struct filter *filter = &scan->filter;

	if (filter->kind == FILTER_NONE)
		return NULL;

	struct expr *expr = new_expr(scan, 4);
	struct nullable *result = context_alloc(&scan->memory, sizeof *result);

	emit(expr, (struct step){OP_FETCH, .operand = filter->column + 1});
	switch (filter->kind) {
	case FILTER_NONE:
	case FILTER_FALSE:
		break;
	case FILTER_IS_NULL:
	case FILTER_IS_NOT_NULL:
		emit(expr, (struct step){OP_COLUMN, filter->column, .target = result});
		emit(expr, (struct step){filter->kind == FILTER_IS_NULL ? OP_IS_NULL : OP_IS_NOT_NULL,
		                         .target = result});
		break;
	case FILTER_INTEGER:
		emit_equal(expr, scan, integer_equal, filter->integer, result);
		break;
	case FILTER_TEXT:
		emit_equal(expr, scan, text_equal, (datum)filter->text, result);
		break;
	case FILTER_PADDED_TEXT:
		emit_equal(expr, scan, padded_text_equal, (datum)filter->text, result);
		break;
	}
	emit(expr, (struct step){OP_QUALIFY, .target = result});
	return expr;
}

ENGINE struct expr *compile_transitions(struct scan *scan)
{
	struct expr *expr = new_expr(scan, 1 + 3 * scan->aggregate_count);
	const struct aggregate *last = &scan->aggregates[scan->aggregate_count - 1];

	if (last->kind != COUNT_ROWS)
		emit(expr, (struct step){OP_FETCH, .operand = last->column + 1});

	for (struct aggregate *aggregate = scan->aggregates; aggregate <= last; aggregate++) {
		struct call *call =
		    new_call(scan, aggregate->kind == SUM_VALUES ? aggregate_sum : aggregate_count);
		struct nullable *state = context_alloc(&scan->memory, sizeof *state);

		state->value = (datum)aggregate;
		if (aggregate->kind != COUNT_ROWS)
			emit(expr, (struct step){OP_COLUMN, aggregate->column, .target = &call->args[1]});
		if (aggregate->kind == COUNT_VALUES)
			emit(expr, (struct step){OP_SKIP_IF_NULL, .target = &call->args[1]});
		emit(expr, (struct step){OP_TRANSITION, .target = state, .call = call});
	}
	return expr;
}
