// usage: crowded MODE COUNT. Hangs or crashes with more locks, arenas or blocks than a report looks at.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static long count;
static pthread_t *threads;
static pthread_mutex_t *locks;
static pthread_barrier_t all_started;

static void *lock_the_next(void *own) {
  pthread_mutex_lock(&locks[(long)own]);
  pthread_barrier_wait(&all_started);
  pthread_mutex_lock(&locks[((long)own + 1) % count]);
  return 0;
}

static void *join_the_next(void *own) {
  pthread_barrier_wait(&all_started);
  if ((long)own + 1 < count) pthread_join(threads[(long)own + 1], 0);
  for (;;) pause();
}

static void *allocate(void *own) {
  void *volatile block = malloc(40);
  pthread_barrier_wait(&all_started);
  for (;;) pause();
}

static void start(void *(*work)(void *)) {
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 1 << 15);
  threads = calloc(count, sizeof *threads);
  locks = calloc(count, sizeof *locks);
  pthread_barrier_init(&all_started, 0, count + 1);
  for (long number = 0; number < count; number++) pthread_create(&threads[number], &small, work, (void *)number);
  pthread_barrier_wait(&all_started);
}

struct node {
  struct node *volatile next;
};

// The first block ends up last in its free list.
static int use_after_free(long others) {
  struct node **nodes = calloc(others + 8, sizeof *nodes);
  for (long number = 0; number < others + 8; number++) nodes[number] = calloc(1, 40);
  for (long number = 0; number < others + 8; number++) free(nodes[number]);
  return nodes[7]->next->next->next != 0;
}

static int overflow(long bytes) {
  char *volatile buffer = malloc(64);
  struct node *volatile last = 0;
  for (long size = 0; size < bytes; size += 1024) last = calloc(1, 1024);
  memset(buffer, 'A', (char *)last - buffer + 8);
  return last->next->next != 0;
}

int main(int given, char **words) {
  const char *mode = words[1];
  count = atol(words[2]);
  if (!strcmp(mode, "free_blocks")) return use_after_free(count);
  if (!strcmp(mode, "overflow")) return overflow(count << 20);
  if (!strcmp(mode, "arenas")) return start(allocate), use_after_free(0);
  start(strcmp(mode, "joins") ? lock_the_next : join_the_next);
  fclose(fopen("ready", "w"));
  pthread_join(threads[0], 0);
}
