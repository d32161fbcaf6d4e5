/* Holds memory while it maps and unmaps more. Whoever reads its numa_maps makes it wait. */
#include <stddef.h>
#include <sys/mman.h>

static void *map(size_t bytes)
{
	return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1,
	            0);
}

int main(void)
{
	map(64 << 20);
	for (int i = 0; i < 10000; i++)
		munmap(map(4096), 4096);
	return 0;
}
