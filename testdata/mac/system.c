/* As much of libSystem and dyld as the emulator's programs need. */
#ifdef DYLD
__attribute__((section("__DATA,__all_image_info"))) long dyld_all_image_infos[8] = {1};
char room[4096] = {1};
#else
__attribute__((section("__DATA,__crash_info"))) struct { long version; const char *message; long rest[6]; } annotations = {5};

void binder(void) __asm__("dyld_stub_binder");
void binder(void) {}
unsigned long strlen(const char *text) { unsigned long length = 0; while (((volatile const char *)text)[length]) length++; return length; }
void *memset(void *to, int byte, unsigned long size) { while (size) ((volatile char *)to)[--size] = byte; return to; }
void bzero(void *to, unsigned long size) { memset(to, 0, size); }
void *memcpy(void *to, const void *from, unsigned long size) { while (size--) ((volatile char *)to)[size] = ((const char *)from)[size]; return to; }

__attribute__((noinline)) void __pthread_kill(long thread, long signal) {
#ifdef __aarch64__
  __asm__ volatile("mov x1, #6\n mov x16, #328\n svc #0x80" ::: "x1", "x16");
#else
  __asm__ volatile("mov $6, %%esi\n mov $0x2000148, %%eax\n syscall" ::: "rsi", "rax");
#endif
}
__attribute__((noinline)) void abort(void) { for (;;) __pthread_kill(0, 6); }
void __assert_rtn(const char *message) { annotations.message = message; abort(); }
#endif
