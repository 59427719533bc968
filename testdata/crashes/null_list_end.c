// kind: null-dereference
// access: read
// address: 0x8
// culprit: node
// stack: find main
#include "keep.h"
struct node { struct node *next; int value; };
KEEP struct node *find(struct node *node, int wanted) {
  while (node->value != wanted) // FAULT
    node = node->next;
  return node;
}
int main(void) {
  struct node c = {0, 3}, b = {&c, 2}, a = {&b, 1};
  return find(OPAQUE(&a), OPAQUE(9))->value;
}
