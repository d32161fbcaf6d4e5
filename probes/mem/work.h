/* Small pieces of work whose instructions, loads and misses are known. */
#ifndef CACHEPROF_WORK_H
#define CACHEPROF_WORK_H

#include <stddef.h>
#include <stdint.h>

void work_loop(uint64_t turns);
void *work_chase(void *from, size_t loads);
uint64_t work_stream(const void *memory, size_t bytes);
void work_prefetch(const char *memory, size_t bytes, size_t stride);
void work_flush(const char *memory, size_t bytes, size_t stride);

#if defined(__powerpc64__)
#define WORK_LINE 128
#else
#define WORK_LINE 64
#endif

#endif
