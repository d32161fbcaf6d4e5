#include "work.h"

#if defined(__x86_64__)
#define LOAD "mov (%0), %0"
#define BASE_REGISTER "r"
#define COUNT_DOWN "dec %1; nop; jnz 1b"
#elif defined(__aarch64__)
#define LOAD "ldr %0, [%0]"
#define BASE_REGISTER "r"
#define COUNT_DOWN "subs %1, %1, 1; nop; b.ne 1b"
#else
#define LOAD "ld %0, 0(%0)"
#define BASE_REGISTER "b"
#define COUNT_DOWN "addic. %1, %1, -1; nop; bne 1b"
#endif

#define LABEL(name) ".globl " name "; .hidden " name "; " name ": "

/* Like work_chase, with labels that tell where in the loop a sample has landed. */
void work_labelled_chase(void *from, size_t loads)
{
	__asm__ volatile(LABEL("work_load") "1: " LOAD "\n" LABEL("work_after_load") COUNT_DOWN
	                 "\n" LABEL("work_loop_end")
	                 : "+" BASE_REGISTER(from), "+r"(loads)
	                 :
	                 : "cc", "memory");
}
