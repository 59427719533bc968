/* Code with no module, symbols or unwind table, which reads through null. */
#include <string.h>
#include <sys/mman.h>

#ifdef FRAME_POINTER
/* push rbp; mov rbp, rsp; sub rsp, 32; mov rax, [rdi] */
static const char code[] = "\x55\x48\x89\xe5\x48\x83\xec\x20\x48\x8b\x07";
#else
/* xor ebp, ebp; push rbp; push rbp; mov rax, [rdi] */
static const char code[] = "\x31\xed\x55\x55\x48\x8b\x07";
#endif

__attribute__((noinline)) long enter(long (*compiled)(long *)) { return compiled(0) + 1; }

int main(void) {
  void *page = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return enter(memcpy(page, code, sizeof code)) + 1;
}
