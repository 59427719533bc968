// kind: bad-jump
// access: execute
// culprit: task->run
// stack: start main
#include <stdlib.h>
#include "keep.h"
struct task { long id; int (*run)(long); };
KEEP int start(struct task *task) {
  return task->run(task->id) + 1; // FAULT
}
int main(void) {
  struct task task = {1, (int (*)(long))calloc(1, 64)};
  return start(OPAQUE(&task)) + 1;
}
