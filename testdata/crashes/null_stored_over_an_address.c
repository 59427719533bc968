// kind: null-dereference
// culprit: job.node | none
// denies: unmapped | bounds of the function
// stack: serve main
#include <stddef.h>
#include "keep.h"
struct node { int value; } only;
struct link { struct link *next; };
struct job { struct node *node; struct link link; };
KEEP void cancel(struct link *link) { ((struct job *)((char *)link - offsetof(struct job, link)))->node = 0; }
KEEP int serve(void) {
  struct job job;
  job.node = &only;
  cancel(&job.link);
  return job.node->value; // FAULT
}
int main(void) { return serve() + 1; }
