/* Takes the place of pthread_create in the programs that are not run under TSan. */

#include <stdio.h>
#include <stdlib.h>

void refuse_thread(void) __asm__("__wrap_pthread_create");

void refuse_thread(void)
{
    fputs("This test starts a thread: take it out of `unthreaded` in tests/CMakeLists.txt.\n",
          stderr);
    abort();
}
