// kind: null-dereference
// culprit: stack->items[2] | stack->items[stack->count] | none
// stack: pop main
#include "keep.h"
struct item { int id, tag; };
struct stack { int count; struct item *items[8]; };
KEEP int pop(struct stack *stack) {
  return stack->items[--stack->count]->tag; // FAULT
}
int main(void) {
  struct stack stack = {3};
  return pop(OPAQUE(&stack)) + 1;
}
