// Thins a repeating rhythm of waits, whose lengths are the arguments, with the agent's real logic.
// The threshold changes now and then. It prints the true and the sampled time of each length, and
// then the number of samples.
#include <stdio.h>
#include <stdlib.h>

typedef unsigned int u32;
typedef unsigned long long u64;
#define bpf_get_prandom_u32() ((u32)mrand48())
#include "../../bpf/wait_weight.h"

enum { ROUNDS = 1000000 };

int main(int argc, char **argv)
{
	struct thinning thinning = {0};
	u64 *sampled = calloc(argc, sizeof(u64)), samples = 0;

	srand48(1);
	for (int round = 0; round < ROUNDS; round++)
		for (int i = 1; i < argc; i++) {
			u64 weight = weigh_wait(&thinning, atol(argv[i]), round / 1000 % 2 ? 1000 : 4000);
			sampled[i] += weight;
			samples += weight > 0;
		}
	for (int i = 1; i < argc; i++)
		printf("%ld %llu\n", ROUNDS * atol(argv[i]), sampled[i]);
	printf("%llu\n", samples);
	return 0;
}
