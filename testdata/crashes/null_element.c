// kind: null-dereference
// access: read
// address: 0x8
// culprit: table->slots[i] | table->slots[3]
// stack: key_at main
#include "keep.h"
struct entry { long hash, key; };
struct table { long used; struct entry *slots[8]; };
KEEP long key_at(struct table *table, long i) {
  return table->slots[i]->key + i; // FAULT
}
int main(void) {
  struct entry entry = {1, 2};
  struct table table = {3, {&entry, &entry, &entry}};
  return key_at(OPAQUE(&table), OPAQUE(3L)) + 1;
}
