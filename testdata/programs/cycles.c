/* Crashes in JIT code, with a cycle in the list of JIT objects, in the list of libraries and in its frame pointers. */
#include <link.h>
#include <string.h>
#include <sys/mman.h>

struct entry { struct entry *next, *previous; const char *object; long size; } entry = {&entry, &entry, "\177ELF", 4};
struct { int version, action; struct entry *relevant, *first; } __jit_debug_descriptor = {1, 0, &entry, &entry};

/* call 1f; 1: push rbp; mov rbp, rsp; mov [rbp], rbp; mov rax, [rdi] */
static const char code[] = "\xe8\0\0\0\0\x55\x48\x89\xe5\x48\x89\x6d\x00\x48\x8b\x07";

int main(void) {
  void *page = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  long (*compiled)(long *) = memcpy(page, code, sizeof code);
  struct link_map *last = _r_debug.r_map;
  while (last->l_next) last = last->l_next;
  last->l_next = _r_debug.r_map;
  return compiled(0) + 1;
}
