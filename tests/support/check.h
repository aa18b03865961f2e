/* cmocka, with assertions on statuses and a scratch folder for a test. */

#ifndef TESTS_SUPPORT_CHECK_H
#define TESTS_SUPPORT_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <forefeed/base.h>

/* Both expect a `struct fore_error error` in scope. */
#define assert_ok(call) check_status((call), FORE_OK, &error, "", __FILE__, __LINE__)
#define assert_fails(call, status, text) \
    check_status((call), status, &error, text, __FILE__, __LINE__)

void check_status(enum fore_status found, enum fore_status expected, const struct fore_error *error,
                  const char *text, const char *file, int line);

/* A cmocka set-up and tear-down: the state is the path of a new, empty folder. */
int scratch_make(void **state);
int scratch_remove(void **state);

#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_make, scratch_remove)

/* How often to repeat something: `make test-thorough` asks for more than `make test`. */
uint64_t by_effort(uint64_t usual, uint64_t thorough);

/* Fills memory with bytes that depend only on the seed. */
void fill_with_noise(void *data, size_t length, uint64_t seed);

#endif
