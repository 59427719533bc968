// kind: null-dereference
// culprit: node
// denies: changed since | shop->first
// stack: serve main
#include <ucontext.h>
#include "keep.h"
struct node { int value; };
struct shop { struct node *first, *second; };
static ucontext_t start;
KEEP int serve(struct shop *shop) {
  struct node *volatile node = shop->first;
  volatile int is_again = 0;
  getcontext(&start);
  if (is_again) {
    return node->value; // FAULT
  }
  is_again = 1;
  node = shop->second;
  setcontext(&start);
  __builtin_unreachable();
}
int main(void) {
  struct node first = {1};
  struct shop shop = {&first, 0};
  return serve(OPAQUE(&shop)) + 1;
}
