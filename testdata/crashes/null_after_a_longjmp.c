// kind: null-dereference
// culprit: node
// denies: changed since | <make> | make()
// stack: serve main
#include <setjmp.h>
#include "keep.h"
struct node { int value; };
static jmp_buf escape;
KEEP void fail(void) { longjmp(escape, 1); }
KEEP struct node *make(void) { return OBJECT(struct node, 1); }
KEEP struct node *find(void) { return OPAQUE((struct node *)0); }
KEEP int serve(void) {
  struct node *volatile node = make();
  if (setjmp(escape)) {
    return node->value; // FAULT
  }
  node = find();
  fail();
  return 0;
}
int main(void) { return serve() + 1; }
