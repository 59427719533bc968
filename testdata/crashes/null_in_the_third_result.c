// kind: null-dereference
// denies: <make> | make() returned
// stack: serve main
// only: clang
#include "keep.h"
struct node { int value; };
struct three { struct node *first, *second, *third; };
KEEP struct node *make(void) { return OBJECT(struct node, 1); }
KEEP __attribute__((swiftcall)) struct three split(long a, long b, long c, struct node *node) {
  return (struct three){node, node, OPAQUE((struct node *)0)};
}
KEEP int serve(void) {
  return split(1, 2, 3, make()).third->value; // FAULT
}
int main(void) { return serve() + 1; }
