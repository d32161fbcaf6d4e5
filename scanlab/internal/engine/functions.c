#include "functions.h"

ENGINE OUT_OF_LINE datum integer_equal(struct call *call)
{
	return call->args[0].value == call->args[1].value;
}

// Fails for a compressed or out-of-line value, and counts it, so that Go refuses the answer.
static OUT_OF_LINE bool detoast_text(struct call *call, int arg, struct text *text)
{
	const uint8_t *value = (const uint8_t *)call->args[arg].value;

	if (varlena_is_toasted(value)) {
		call->scan->toasted++;
		return false;
	}
	*text = varlena_text(value);
	return true;
}

ALWAYS_INLINE void trim_blanks(struct text *text)
{
	while (text->length > 0 && load8(text->bytes + text->length - 1) == ' ')
		text->length--;
}

ALWAYS_INLINE bool texts_equal(struct call *call, bool padded)
{
	struct text left, right;

	if (!detoast_text(call, 0, &left) || !detoast_text(call, 1, &right))
		return false;
	if (padded) {
		trim_blanks(&left);
		trim_blanks(&right);
	}
	return left.length == right.length && bytes_equal(left.bytes, right.bytes, left.length);
}

ENGINE OUT_OF_LINE datum text_equal(struct call *call)
{
	return texts_equal(call, false);
}

ENGINE OUT_OF_LINE datum padded_text_equal(struct call *call)
{
	return texts_equal(call, true);
}

ENGINE OUT_OF_LINE datum aggregate_count(struct call *call)
{
	struct aggregate *state = (struct aggregate *)call->args[0].value;

	state->count++;
	return (datum)state;
}

// Like the server's, it is not strict: it is called for NULLs too.
ENGINE OUT_OF_LINE datum aggregate_sum(struct call *call)
{
	struct aggregate *state = (struct aggregate *)call->args[0].value;

	if (!call->args[1].null) {
		state->count++;
		state->sum += call->args[1].value;
	}
	return (datum)state;
}
