// kind: non-canonical-address
// access: read
// address: 0x776f6c667265766f
// culprit: account->owner
// stack: owner_id main
#include <string.h>
#include "keep.h"
struct owner { long id; };
struct account { char label[8]; struct owner *owner; };
KEEP long owner_id(struct account *account) {
  return account->owner->id; // FAULT
}
int main(void) {
  struct account account;
  memcpy(OPAQUE((char *)&account), "savings-overflow", 16);
  return owner_id(OPAQUE(&account)) + 1;
}
