// kind: null-dereference
// culprit: task->memory | none
// stack: pages_of main
#include <stddef.h>
#include "keep.h"
struct link { struct link *next, *previous; };
struct memory { int id, pages; };
struct task { long pid; struct link link; struct memory *memory; };
KEEP int pages_of(struct link *link) {
  struct task *task = (struct task *)((char *)link - offsetof(struct task, link));
  return task->memory->pages; // FAULT
}
int main(void) {
  struct task task = {0};
  return pages_of(OPAQUE(&task.link)) + 1;
}
