// kind: null-dereference
// signal: SIGSEGV
// address: 0x8
// culprit: counters
// stack: bump main
#include <signal.h>
#include <stdlib.h>
#include "keep.h"
/* The signal is blocked here, so it arrives after the handler has gone. */
static void on_fault(int number) { signal(number, SIG_DFL); raise(number); }
KEEP void bump(long *counters) {
  counters[1]++; // FAULT
}
int main(void) { signal(SIGSEGV, on_fault); bump(OPAQUE((long *)0)); return 1; }
