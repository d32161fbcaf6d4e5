static volatile int calls;

void library_call(void (*function)(void))
{
	function();
	calls++;
}
