// kind: stack-overflow
// says: descend calls itself
// stack: descend worker
#include <pthread.h>
#include "keep.h"
KEEP long descend(long depth) { char room[200]; OPAQUE(&room[0]); return OPAQUE(descend(depth + 1)) + 1; }
KEEP void *worker(void *unused) { return (char *)descend(0) + 1; }
int main(void) {
  pthread_t thread;
  pthread_create(&thread, 0, worker, 0);
  return pthread_join(thread, 0);
}
