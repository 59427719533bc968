// kind: null-dereference
// culprit: ticks
// says: in the signal handler on_request
// stack: on_request main
#include <signal.h>
#include "keep.h"
long *ticks;
static void on_request(int number) {
  *ticks = number; // FAULT
}
int main(void) { OPAQUE(&ticks); signal(SIGUSR1, on_request); return raise(SIGUSR1) + 1; }
