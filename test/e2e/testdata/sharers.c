/* Four processes have the same 4,000 pages of shared memory, and the same 4,000 inherited ones. */
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void)
{
	size_t bytes = 4000L * getpagesize();
	char *shared = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	fork();
	fork();
	memset(shared, 1, bytes);
	sleep(1);
	while (wait(NULL) > 0)
		;
	return 0;
}
