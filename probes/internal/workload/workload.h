/* Small pieces of work whose instructions, loads and misses are known. */
#ifndef CACHEPROF_WORKLOAD_H
#define CACHEPROF_WORKLOAD_H

#include <stddef.h>
#include <stdint.h>

void workload_loop(uint64_t turns);
void *workload_chase(void *from, size_t loads);
uint64_t workload_stream(const void *memory, size_t bytes);
void workload_prefetch(const char *memory, size_t bytes, size_t stride);
void workload_flush(const char *memory, size_t bytes, size_t stride);

#if defined(__powerpc64__)
#define WORKLOAD_LINE 128
#else
#define WORKLOAD_LINE 64
#endif

#endif
