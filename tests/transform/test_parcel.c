/* Which JPEGs a GPU is given. Whatever is unusual or damaged stays with the host. */

#include "transform/pictures.h"

#include "transform/parcel.h"

#define SIDE 80

/* Takes the JPEG over. Gives the bytes that would be sent, or 0. */
static size_t sent_bytes(struct fore_buffer jpeg)
{
    struct fore_image_options options = FORE_IMAGE_OPTIONS(8);
    struct fore_parceller *parceller = fore_parceller_open();
    struct fore_image_box box;
    struct fore_parcel *parcel =
        fore_parcel_make(parceller, &options, fore_buffer_view(&jpeg), 0, &box);
    size_t length = parcel != NULL ? parcel->encoded.length : 0;

    fore_parcel_unref(parcel);
    fore_parceller_close(parceller);
    fore_buffer_fini(&jpeg);
    return length;
}

static struct fore_buffer with_restarts(void)
{
    return make_jpeg((struct recipe){SIDE, SIDE, .restart_interval = 7});
}

static uint8_t *find_marker(struct fore_buffer jpeg, uint8_t marker)
{
    uint8_t *found = memmem(jpeg.data, jpeg.length, (uint8_t[]){0xff, marker}, 2);

    if (found == NULL)
        abort();
    return found;
}

static void a_plain_jpeg_goes_without_what_follows_its_end(void **state)
{
    struct fore_buffer jpeg = with_restarts();
    size_t length = jpeg.length;

    (void)state;
    fore_buffer_append(&jpeg, "\xff\xd8 trailer \xff\xd9", 13);
    assert_int_equal(sent_bytes(jpeg), length);
}

static void unusual_kinds_stay(void **state)
{
    static const jpeg_scan_info one_by_one[] = {
        {1, {0}, 0, 63, 0, 0}, {1, {1}, 0, 63, 0, 0}, {1, {2}, 0, 63, 0, 0}};
    const struct recipe recipes[] = {
        {SIDE, SIDE, .progressive = true},
        {SIDE, SIDE, .scans = one_by_one, .scan_count = 3},
        {SIDE, SIDE, .space = JCS_RGB},
        {SIDE, SIDE, .space = JCS_YCCK},
        {SIDE, SIDE, .space = JCS_GRAYSCALE, .sampling = {2, 2}},
        {SIDE, SIDE, .sampling = {4, 1}},
        {SIDE, SIDE, .without_tables = true},
        {.width = SIDE, .height = 63},
        {16385, 64, .colour = (const uint8_t[]){1, 2, 3}},
    };

    (void)state;
    for (size_t i = 0; i < FORE_COUNT_OF(recipes); i++)
        assert_int_equal(sent_bytes(make_jpeg(recipes[i])), 0);
}

static void damaged_ones_stay(void **state)
{
    const struct {
        uint8_t marker;
        size_t offset;
        uint8_t value;
    } changes[] = {
        {0xd1, 1, 0xd2},  /* a restart out of turn */
        {0xd3, 1, 0xd9},  /* an early end */
        {0xd3, 1, 0xc4},  /* a table amid the data */
        {0xd9, 1, 0x00},  /* no end */
        {0xc4, 5, 0x03},  /* more short codes than there can be */
        {0xdd, 5, 0x08},  /* another interval than the data has */
        {0xda, 12, 0x3e}, /* a scan that leaves a frequency out */
    };

    (void)state;
    for (size_t i = 0; i < FORE_COUNT_OF(changes); i++) {
        struct fore_buffer jpeg = with_restarts();

        find_marker(jpeg, changes[i].marker)[changes[i].offset] = changes[i].value;
        assert_int_equal(sent_bytes(jpeg), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plain_jpeg_goes_without_what_follows_its_end),
        cmocka_unit_test(unusual_kinds_stay),
        cmocka_unit_test(damaged_ones_stay),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
