// kind: null-dereference
// culprit: job.node
// denies: <make> | make()
// stack: serve main
#include <stddef.h>
#include "keep.h"
struct node { int value; };
struct link { struct link *next; };
struct job { struct node *node; struct link link; };
KEEP struct node *make(void) { return OBJECT(struct node, 1); }
KEEP void cancel(struct link *link) { ((struct job *)((char *)link - offsetof(struct job, link)))->node = 0; }
KEEP int serve(void) {
  struct job job;
  job.node = make();
  cancel(&job.link);
  return job.node->value; // FAULT
}
int main(void) { return serve() + 1; }
