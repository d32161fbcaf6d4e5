long table[64];

static inline long square(long x)
{
	return x * x;
}

__attribute__((noipa)) long sum(int n)
{
	long total = 0;

	for (int i = 0; i < n; i++)
		total ^= square(table[i]);
	return total;
}

int main(void)
{
	return sum(64) + 1;
}
