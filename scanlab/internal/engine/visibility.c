#include "visibility.h"

ENGINE OUT_OF_LINE enum visibility check_visibility(const struct heap_tuple *tuple)
{
	return visibility_by_hints(tuple->header);
}
