// kind: assertion-failure
// signal: SIGABRT
// message: size > 0
// stack: reserve main
#include <assert.h>
#include <signal.h>
#include "keep.h"
static void on_abort(int number) { *OPAQUE((volatile int *)0) = number; }
KEEP int reserve(int size) {
  assert(size > 0); // FAULT
  return size;
}
int main(void) { signal(SIGABRT, on_abort); return reserve(OPAQUE(0)) + 1; }
