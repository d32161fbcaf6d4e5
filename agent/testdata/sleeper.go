// Sleeper prints a line, and waits in C for the end of its input.
package main

// #include <unistd.h>
// __attribute__((noipa)) int await_end(void) { char byte; return write(1, "\n", 1) + read(0, &byte, 1); }
import "C"

func main() { C.await_end() }
