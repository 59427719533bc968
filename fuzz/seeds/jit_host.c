/* Registers jit.o through GDB's JIT interface and runs its first function. */
#include <elf.h>
#include <sys/mman.h>

__asm__(".section .rodata\n.balign 4096\nfile: .incbin \"jit.o\"\nfile_end:\n.text\n"
        "map: mov %rcx, %r10\nmov $9, %eax\nsyscall\nret");
extern char file[], file_end[];
char *map(void *address, long size, int protection, int flags, int descriptor, long offset);

struct entry { struct entry *next, *previous; char *object; long size; } entry;
struct { int version, action; struct entry *relevant, *first; } __jit_debug_descriptor = {1, 0, &entry, &entry};

int main(void) {
  long size = file_end - file;
  char *object = map(0, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (long at = 0; at < size; at++) object[at] = file[at];
  Elf64_Ehdr *header = (void *)object;
  Elf64_Shdr *sections = (void *)(object + header->e_shoff);
  int (*first)(void) = 0;
  for (int index = 0; index < header->e_shnum; index++) {
    if (sections[index].sh_flags & SHF_ALLOC) sections[index].sh_addr = (long)object + sections[index].sh_offset;
    if (sections[index].sh_flags & SHF_EXECINSTR && !first) first = (void *)sections[index].sh_addr;
  }
  entry = (struct entry){0, 0, object, size};
  return first() + 1;
}
