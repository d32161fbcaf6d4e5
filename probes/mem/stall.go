package mem

// #include <stddef.h>
// void work_labelled_chase(void *from, size_t loads);
// extern const char work_load[], work_after_load[], work_loop_end[];
// static inline size_t label(int n) { return (size_t)(n == 0 ? work_load : n == 1 ? work_after_load : work_loop_end); }
import "C"

import "unsafe"

// LabelledLap follows the chain once round, in a loop whose addresses [LapCode] gives.
func (c Chain) LabelledLap() { C.work_labelled_chase(unsafe.Pointer(&c.memory[0]), C.size_t(c.Links)) }

// LapCode returns the addresses of the load that starts the loop of LabelledLap, of the instruction
// after it, and of the loop's end.
func LapCode() (load, next, end uint64) {
	return uint64(C.label(0)), uint64(C.label(1)), uint64(C.label(2))
}
