/* Needs no relocations in its code, and starts with its entry. */
struct account { long id; int balance; };
static int settle(struct account *account, int amount);
int enter(void) { return settle(0, 2) + 1; }
__attribute__((noipa)) static int settle(struct account *account, int amount) { return account->balance += amount; }
