// kind: null-dereference
// access: read
// culprit: user->name
// stack: label_width main
#include <string.h>
#include "keep.h"
struct user { int uid; const char *name; };
KEEP size_t label_width(struct user *user) {
  return strlen(user->name) + user->uid; // FAULT
}
int main(void) {
  struct user user = {5, 0};
  return label_width(OPAQUE(&user)) + 1;
}
