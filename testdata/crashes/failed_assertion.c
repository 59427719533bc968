// signal: SIGABRT
// kind: assertion-failure
// message: balance >= amount
// stack: withdraw main
#include <assert.h>
#include "keep.h"
KEEP long withdraw(long balance, long amount) {
  assert(balance >= amount); // FAULT
  return balance - amount;
}
int main(void) { return withdraw(OPAQUE(5L), OPAQUE(9L)) + 1; }
