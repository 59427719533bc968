// kind: null-dereference
// culprit: node | find()
// says: <find>
// stack: serve main
#include <setjmp.h>
#include "keep.h"
struct node { int value; };
static jmp_buf escape;
KEEP void fail(void) { longjmp(escape, 1); }
KEEP struct node *find(void) { return OPAQUE((struct node *)0); }
KEEP int serve(void) {
  struct node *volatile node = find();
  if (setjmp(escape)) {
    return node->value; // FAULT
  }
  fail();
  return 0;
}
int main(void) { return serve() + 1; }
