// kind: null-dereference
// signal: SIGSEGV
// address: 0x8
// culprit: counters
// stack: bump main
#include <signal.h>
#include <stdlib.h>
#include "keep.h"
/* The first fault is the bug. */
static void on_fault(int number) { *OPAQUE((volatile int *)64) = number; }
KEEP void bump(long *counters) {
  counters[1]++; // FAULT
}
int main(void) { signal(SIGSEGV, on_fault); bump(OPAQUE((long *)0)); return 1; }
