// What the engine needs from a CPU. Each backend defines:
//
//   CACHE_LINE          bytes in a cache line
//   prefetch(p)         start loading p's line into every cache level
//   flush_line(p)       put p's line out of every cache, and wait until it is gone
//   fenced_ticks()      read a timer after all earlier loads and before all later ones
//   return_address(f)   where the function whose frame is f returns to
//
// The instructions are spelled out because a compiler may drop __builtin_prefetch.
#pragma once

#include <stdint.h>

#define ALWAYS_INLINE static inline __attribute__((always_inline))

#if defined(__x86_64__)
#include "backend_amd64.h"
#elif defined(__aarch64__) && defined(__AARCH64EL__)
#include "backend_arm64.h"
#elif defined(__powerpc64__) && defined(__LITTLE_ENDIAN__)
#include "backend_ppc64le.h"
#else
#error "the scan engine has backends for amd64, arm64 and ppc64le"
#endif
