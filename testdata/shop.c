/* The program behind core.12653. It has no libc, so that both files stay small. */
struct address { char street[24]; int zip; };
struct customer { long id; struct address *address; };
struct order { long id; double total; struct customer *customer; };

__attribute__((noipa)) int zip_of(struct order *order) {
  return order->customer->address->zip;
}

__attribute__((noipa)) int ship(struct order *order) { return zip_of(order) + 1; }

__attribute__((noipa)) int main(void) {
  struct customer customer = {7, 0};
  struct order order = {1, 9.5, &customer};
  return ship(&order) + 1;
}

/* Unmaps the vdso, which is the kernel's code and would be in the core. Its address is auxv's first value. */
__asm__(".globl _start\n.type _start, @function\n_start:\n.cfi_startproc\n.cfi_undefined rip\n"
        "mov 40(%rsp), %rdi\nmov $8192, %esi\nmov $11, %eax\nsyscall\n"
        "call main\nhlt\n.cfi_endproc\n.size _start, .-_start");
