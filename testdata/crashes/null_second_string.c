// kind: null-dereference
// culprit: right->name
// stack: compare main
#include <string.h>
#include "keep.h"
struct user { long id; const char *name; };
KEEP int compare(struct user *left, struct user *right) {
  return strcmp(left->name, right->name); // FAULT
}
int main(void) { return compare(OBJECT(struct user, 1, "ada"), OBJECT(struct user, 2, 0)) + 1; }
