// kind: null-dereference
// culprit: items[i] | items[3]
// stack: total main
#include "keep.h"
struct item { int id; long price; };
KEEP long total(struct item **items, int count) {
  long sum = 0;
  for (int i = 0; i < count; i++)
    sum += items[i]->price; // FAULT
  return sum;
}
int main(void) {
  struct item item = {1, 2}, *items[6] = {&item, &item, &item};
  return total(OPAQUE(&items[0]), OPAQUE(6)) + 1;
}
