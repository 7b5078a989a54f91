/*===- driver.c - Runs each random program at many points -----------------===*/

#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>

int64_t count(void);
int64_t run(int64_t program, int64_t a, int64_t b, int64_t c);

static jmp_buf refused;

/* A failed `cf.assert` prints its message with this, and would then abort. */
int puts(const char *message) {
  printf("fails %s\n", message);
  longjmp(refused, 1);
}

int main(void) {
  static const int64_t values[] = {0,  1,  2,         7,         16,
                                   -1, -6, INT64_MAX, INT64_MIN, 1LL << 32};
  for (int64_t program = 0; program < count(); ++program)
    for (int point = 0; point < 1000; point += 7)
      if (setjmp(refused) == 0)
        printf("program %lld returns %lld\n", (long long)program,
               (long long)run(program, values[point % 10],
                              values[point / 10 % 10], values[point / 100]));
  return 0;
}
