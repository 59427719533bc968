// kind: null-dereference
// access: read
// address: 0x10
// culprit: child | tree->right
// stack: weigh main
#include "keep.h"
struct tree { struct tree *left, *right; long weight; };
KEEP void note(long side) { OPAQUE(side); }
KEEP long weigh(struct tree *tree, long key) {
  struct tree *child;
  if (key < tree->weight) { note(0); child = tree->left; } else { child = tree->right; }
  return child->weight + key; // FAULT
}
int main(void) {
  struct tree leaf = {0, 0, 1}, root = {&leaf, 0, 5};
  return weigh(OPAQUE(&root), OPAQUE(8L)) + 1;
}
