// Every read of a table goes through here, so that timed.c can compile a second
// copy of the engine that times some of them.
#pragma once

#include <string.h>

#include "backend.h"

// timed.c defines these three differently.
//
//   ENGINE         the linkage of an engine function; static there, so both copies can share a name
//   NOTE_LOAD(p)   announces a load from p, which that copy may time
//   UNROLL         unrolls the next loop
#ifndef ENGINE
#define ENGINE
#define NOTE_LOAD(p) ((void)(p))
#define UNROLL _Pragma("GCC unroll 8")
#endif

// OUT_OF_LINE stops the compiler from optimising across a call, as it can't in the server, whose
// calls cross translation units or go through pointers. It also gives the function its own frame
// in a profile, and aligns it to a cache line, so that the same code has the same speed.
#if __has_attribute(noipa)
#define OUT_OF_LINE __attribute__((noipa, aligned(64)))
#else
#define OUT_OF_LINE __attribute__((noinline, aligned(64)))
#endif

#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)

// These are macros so that a profile charges a load to the function that makes it.
#define LOAD(type, p)                                                                              \
	({                                                                                             \
		const uint8_t *address_ = (p);                                                             \
		type value_;                                                                               \
		NOTE_LOAD(address_);                                                                       \
		__builtin_memcpy(&value_, address_, sizeof value_);                                        \
		value_;                                                                                    \
	})
#define load8(p) LOAD(uint8_t, p)
#define load16(p) LOAD(uint16_t, p)
#define load32(p) LOAD(uint32_t, p)
#define load64(p) LOAD(uint64_t, p)

ALWAYS_INLINE int64_t load_integer(const uint8_t *p, int length)
{
	switch (length) {
	case 1:
		return (int8_t)load8(p);
	case 2:
		return (int16_t)load16(p);
	case 4:
		return (int32_t)load32(p);
	default:
		return (int64_t)load64(p);
	}
}

ALWAYS_INLINE int bytes_equal(const uint8_t *p, const uint8_t *key, size_t length)
{
	if (length > 0)
		NOTE_LOAD(p);
	return memcmp(p, key, length) == 0;
}
