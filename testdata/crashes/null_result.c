// kind: null-dereference
// access: read
// address: 0x8
// culprit: user | lookup()
// stack: uid_of main
#include "keep.h"
struct user { const char *name; int uid; };
KEEP struct user *lookup(const char *name) { return OPAQUE((struct user *)(name[0] == 'r' ? name : 0)); }
KEEP int uid_of(const char *name) {
  struct user *user = lookup(name);
  return user->uid; // FAULT
}
int main(void) { return uid_of(OPAQUE((const char *)"nobody")) + 1; }
