/* A field as text and as an integer, and a mistyped word. */

#include "fuzz/fuzz.h"

#include "format/text.h"

static void check_integer(struct fore_view field)
{
    struct fore_error error;
    int64_t value;
    int64_t again;
    char digits[24];

    if (fore_integer_parse(field, &value, &error) != FORE_OK)
        return;

    snprintf(digits, sizeof digits, "%lld", (long long)value);
    require(fore_integer_parse(fore_view_of_text(digits), &again, &error) == FORE_OK);
    require(again == value);
}

static void check_shown(struct fore_view field)
{
    struct fore_buffer mended = {0};
    struct fore_buffer visible = {0};

    fore_text_append_mended(&mended, field);
    fore_text_append_visible(&visible, field);

    require(fore_text_is_utf8(fore_buffer_view(&mended)));
    require(fore_view_equal(fore_buffer_view(&mended), field) == fore_text_is_utf8(field));
    require(fore_text_is_utf8(fore_buffer_view(&visible)));

    for (size_t i = 0; i < visible.length; i++)
        require(visible.data[i] >= ' ');

    fore_buffer_fini(&mended);
    fore_buffer_fini(&visible);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const words[] = {"shuffle", "seed"};
    struct fore_view field = {data, size};
    struct fore_error error;
    char *word = text_of_input(data, size);
    const char *nearest = fore_text_nearest(word, words, FORE_COUNT_OF(words));

    require(nearest == NULL || nearest == words[0] || nearest == words[1]);
    require(fore_text_mark_bytes(field) <= size);
    require(fore_text_check(field, &error) != FORE_OK || fore_text_is_utf8(field));
    check_integer(field);
    check_shown(field);

    free(word);
    return 0;
}
