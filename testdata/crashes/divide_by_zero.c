// only: x86_64
// signal: SIGFPE
// kind: divide-by-zero
// culprit: batch->count
// stack: mean main
#include "keep.h"
struct batch { int sum, count; };
KEEP int mean(struct batch *batch) {
  return batch->sum / batch->count; // FAULT
}
int main(void) {
  struct batch batch = {10, 0};
  return mean(OPAQUE(&batch)) + 1;
}
