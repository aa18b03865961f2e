/* A size, a rate, a duration or a count as a user types it. */

#include "fuzz/fuzz.h"

#include "base/units.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = text_of_input(data, size);
    struct fore_error error = {""};
    uint64_t value;

    if (fore_size_parse(text, &value, &error) == FORE_OK)
        require(strchr(fore_size_format(value).text, 'B') != NULL);
    if (fore_rate_parse(text, &value, &error) == FORE_OK)
        require(value <= INT64_MAX);
    if (fore_duration_parse(text, &value, &error) != FORE_OK)
        require(error.message[0] != 0);
    if (fore_count_parse(text, &value, &error) == FORE_OK)
        require(value == strtoull(text, NULL, 10));

    free(text);
    return 0;
}
