// kind: null-dereference
// culprit: source()
// denies: make | changed since
// stack: serve main
// flags: -g0
#include "keep.h"
struct node { int value; };
KEEP struct node *make(void) { return OBJECT(struct node, 1); }
KEEP struct node *find(void) { return OPAQUE((struct node *)0); }
struct node *(*source)(void) = find;
KEEP void advance(void) { source = make; }
KEEP int serve(void) {
  struct node *node = source();
  advance();
  return node->value;
}
int main(void) { return serve() + 1; }
