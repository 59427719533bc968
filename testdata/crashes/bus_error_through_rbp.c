// only: x86_64
// signal: SIGBUS
// kind: non-canonical-address
// access: read
// address: 0xdeadbeefdeadbeff
// stack: release main
#include "keep.h"
/* A non-canonical address whose base register is rbp raises a stack fault: SIGBUS, si_code 128, si_addr 0. */
__asm__(".globl release\n.type release,@function\nrelease:\n.cfi_startproc\n"
        "push %rbp\n.cfi_def_cfa_offset 16\n.cfi_offset %rbp,-16\n"
        "mov 8(%rdi),%rbp\nmov 16(%rbp),%rax\n"
        "pop %rbp\n.cfi_def_cfa_offset 8\nret\n.cfi_endproc\n.size release,.-release");
long release(unsigned long *callbacks);
int main(void) {
  unsigned long callbacks[] = {1, 0xdeadbeefdeadbeef};
  return release(callbacks) + 1;
}
