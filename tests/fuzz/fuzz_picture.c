/* A JPEG, a PNG or a WebP. It decodes to the same pixels each time, or is a bad sample.
 * No bad one is left to a GPU, where it would not be noticed. */

#include "fuzz/fuzz.h"

#include <endian.h>
#include <zlib.h>

#include "format/cursor.h"
#include "format/probe.h"
#include "transform/image.h"
#include "transform/parcel.h"

#define SIDE 8
#define OUTPUT_BYTES (3 * SIDE * SIDE)
#define PNG_SIGNATURE_BYTES 8

/* Larger ones reach no other code, and only slow the search down. */
#define PIXELS_TRIED_MAX 1000000

/* Otherwise hardly any mutation would get past a chunk's checksum. */
static void mend_png_checksums(uint8_t *data, size_t size)
{
    struct fore_cursor chunks = {.at = data, .left = size};

    fore_cursor_bytes(&chunks, PNG_SIGNATURE_BYTES);

    while (!chunks.failed) {
        struct fore_view checked =
            fore_cursor_bytes(&chunks, fore_cursor_big_endian(&chunks, 4) + 4);
        struct fore_view stated = fore_cursor_bytes(&chunks, 4);
        uint32_t checksum = htobe32((uint32_t)crc32_z(0, checked.data, checked.length));

        memcpy(data + (stated.data - data), &checksum, stated.length);
    }
}

static enum fore_status decode(struct fore_view encoded, bool vector_kernels, uint8_t *output)
{
    struct fore_image_decoder *decoder = fore_image_decoder_open(vector_kernels);
    struct fore_image_options options = FORE_IMAGE_OPTIONS(SIDE);
    struct fore_error error;

    options.crop = FORE_CROP_RANDOM;
    options.exif = true;
    require(decoder != NULL);

    enum fore_status status =
        fore_image_decode(decoder, &options, encoded, encoded.length, output, NULL, &error);

    fore_image_decoder_close(decoder);
    return status;
}

static bool goes_to_gpu(struct fore_view encoded)
{
    struct fore_parceller *parceller = fore_parceller_open();
    struct fore_image_options options = FORE_IMAGE_OPTIONS(SIDE);
    struct fore_image_box box;

    require(parceller != NULL);

    struct fore_parcel *parcel = fore_parcel_make(parceller, &options, encoded, 0, &box);
    bool goes = parcel != NULL;

    fore_parcel_unref(parcel);
    fore_parceller_close(parceller);
    return goes;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fore_traits traits = fore_probe((struct fore_view){data, size});
    uint8_t outputs[2][OUTPUT_BYTES];

    if (size == 0 || (uint64_t)traits.width * traits.height > PIXELS_TRIED_MAX)
        return 0;

    uint8_t *copy = malloc(size);

    require(copy != NULL);
    memcpy(copy, data, size);
    if (copy[0] == 0x89)
        mend_png_checksums(copy, size);

    enum fore_status status = decode((struct fore_view){copy, size}, true, outputs[0]);

    require(decode((struct fore_view){copy, size}, false, outputs[1]) == status);
    require(status == FORE_OK ? memcmp(outputs[0], outputs[1], OUTPUT_BYTES) == 0
                              : status == FORE_BAD_SAMPLE);
    require(!goes_to_gpu((struct fore_view){copy, size}) || status == FORE_OK);
    free(copy);
    return 0;
}
