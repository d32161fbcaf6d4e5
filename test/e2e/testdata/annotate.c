// Spends a tenth of a second in one loop, most of it in a function that is inlined there.

volatile unsigned long divisor = 7;

static inline unsigned long scramble(unsigned long x)
{
	return x ^ (x * 0x9e3779b97f4a7c15 / divisor);
}

__attribute__((noipa)) unsigned long spin(long steps)
{
	unsigned long x = 1;

	for (long i = 0; i < steps; i++)
		x = scramble(x + i); // the hot line
	return x;
}

int main(void)
{
	return spin(20000000) == 0;
}
