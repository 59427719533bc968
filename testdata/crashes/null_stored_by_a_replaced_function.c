// kind: null-dereference
// culprit: node
// denies: <make> | make()
// stack: serve main
#include "keep.h"
struct node { int value; };
void (*step)(struct node **);
KEEP void idle(struct node **node) {}
KEEP void drop(struct node **node) { *node = 0; step = idle; }
KEEP void run(struct node **node) { step(node); }
KEEP struct node *make(void) { return OBJECT(struct node, 1); }
KEEP int serve(void) {
  struct node *node = make();
  run(&node);
  return node->value; // FAULT
}
int main(void) { step = drop; return serve() + 1; }
