/* The standard victim: a write to 0x18 in store_balance, line 6, under an inlined call. */
struct account { long id, opened, flags; int balance; };

static inline __attribute__((always_inline)) void store_balance(struct account *account, int amount) {
  __asm__ volatile("nop");
  *(volatile int *)&account->balance = amount;
  __asm__ volatile("nop");
}
__attribute__((noinline)) int settle(struct account *account, int amount) { store_balance(account, amount + 1); return amount; }
__attribute__((noinline)) int run_batch(struct account *account, int count) { return settle(account, count * 2) + 1; }
int main(int argc, char **argv) { struct account *volatile account = 0; return run_batch(account, argc) + 1; }
