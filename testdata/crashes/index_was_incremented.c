// kind: null-dereference
// culprit: queue->slots[2]
// stack: take main
#include "keep.h"
struct job { int id, fd; };
struct queue { long head; struct job *slots[8]; };
KEEP int take(struct queue *queue) {
  return queue->slots[queue->head++]->fd; // FAULT
}
int main(void) {
  struct job job = {1, 2};
  struct queue queue = {2, {[3] = &job}};
  return take(OPAQUE(&queue)) + 1;
}
