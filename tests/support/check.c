/* Assertions on statuses, scratch folders, and the effort that is asked for. */

#include "support/check.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/numbers.h"
#include "base/random.h"

#define OPEN_FOLDERS_MAX 16

void check_status(enum fore_status found, enum fore_status expected, const struct fore_error *error,
                  const char *text, const char *file, int line)
{
    const char *message = found == FORE_OK ? "" : error->message;

    if (found == expected && strstr(message, text) != NULL)
        return;

    print_error("expected status %d \"%s\", found %d \"%s\"\n", expected, text, found, message);
    _fail(file, line);
}

int scratch_make(void **state)
{
    const char *parent = getenv("TMPDIR");
    char *path = fore_string_format("%s/forefeed-test-XXXXXX", parent != NULL ? parent : "/tmp");

    *state = path;
    return path != NULL && mkdtemp(path) != NULL ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

int scratch_remove(void **state)
{
    int result = nftw(*state, remove_entry, OPEN_FOLDERS_MAX, FTW_DEPTH | FTW_PHYS);

    free(*state);
    return result;
}

uint64_t by_effort(uint64_t usual, uint64_t thorough)
{
    const char *asked = getenv("FOREFEED_TEST_THOROUGH");

    return asked != NULL && strcmp(asked, "1") == 0 ? thorough : usual;
}

void fill_with_noise(void *data, size_t length, uint64_t seed)
{
    struct fore_random random = {fore_mix(seed)};

    for (size_t done = 0; done < length; done += sizeof(uint64_t)) {
        uint64_t word = fore_random_next(&random);

        memcpy((uint8_t *)data + done, &word, fore_min(sizeof word, length - done));
    }
}
