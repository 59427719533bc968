/* Several bugs in one program. The first argument picks one, and the second is how deep the stack is by then. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#define KEEP __attribute__((noinline))

char *volatile nowhere;
volatile size_t length = 64;
KEEP int copy_name(const char *from) { memcpy(nowhere, from, length); return 1; }
KEEP int copy_title(const char *from) { memcpy(nowhere, from, length); return 2; }
KEEP void give_up(void) { abort(); }
KEEP int parse(int is_bad) { if (is_bad) give_up(); return 3; }
KEEP int load(int is_bad) { if (is_bad) give_up(); return 4; }
KEEP int validate(int bug) { assert(bug != 5); assert(bug != 6); return 5; }
KEEP int odd(int depth, int bug, const char *text);
KEEP int even(int depth, int bug, const char *text) {
  volatile int result = 0;
  if (depth > 0 || bug == 7) result = odd(depth - 1, bug, text);
  else result = bug == 1 ? copy_name(text) + 1 : bug == 2 ? copy_title(text) + 2 : parse(bug == 3) + load(bug == 4) + validate(bug);
  return result;
}
KEEP int odd(int depth, int bug, const char *text) { volatile int result = even(depth, bug, text); return result; }
int main(int argc, char **argv) { return even(atoi(argv[2]), atoi(argv[1]), argv[0]) + 1; }
