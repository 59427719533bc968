/* Stands in for libc, so that a program and its core are small. It unmaps the vdso, whose address is auxv's first value. */
__asm__(".globl _start\n.type _start, @function\n_start:\n.cfi_startproc\n.cfi_undefined rip\n"
        "mov 40(%rsp), %rdi\nmov $8192, %esi\nmov $11, %eax\nsyscall\n"
        "call main\nhlt\n.cfi_endproc\n.size _start, .-_start");
