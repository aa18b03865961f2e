/* Decides which pictures a GPU gets, from their own bytes alone, and packs each in one block. */

#include "transform/parcel.h"

#include "transform/jpeg.h"
#include "transform/orientation.h"
#include "transform/resize.h"
#include "transform/signature.h"

/* A smaller picture costs less to decode than to send, and JPEG engines take no longer side. */
#define LEAST_SIDE 64
#define SIDE_MAX 16384
#define PIXELS_MAX (UINT64_C(1) << 24)

/* One thread of the GPU reads all the pixels under one output. */
#define WINDOW_PIXELS_MAX (UINT64_C(1) << 16)

struct fore_parceller {
    void *reader;
    struct fore_filter across;
    struct fore_filter down;
};

struct fore_parceller *fore_parceller_open(void)
{
    struct fore_parceller *parceller = calloc(1, sizeof *parceller);

    if (parceller != NULL && (parceller->reader = fore_jpeg_codec.open()) == NULL) {
        free(parceller);
        return NULL;
    }
    return parceller;
}

void fore_parceller_close(struct fore_parceller *parceller)
{
    if (parceller == NULL)
        return;

    fore_jpeg_codec.close(parceller->reader);
    fore_filter_fini(&parceller->across);
    fore_filter_fini(&parceller->down);
    free(parceller);
}

static bool has_usual_size(const struct fore_picture *picture)
{
    return fore_min(picture->width, picture->height) >= LEAST_SIDE &&
           fore_max(picture->width, picture->height) <= SIDE_MAX &&
           (uint64_t)picture->width * picture->height <= PIXELS_MAX;
}

static bool suits_gpu(void *reader, struct fore_view encoded, bool exif,
                      struct fore_picture *picture, struct fore_jpeg_layout *layout)
{
    enum fore_picture_format format;
    struct fore_error ignored;

    if (fore_signature_identify(encoded, &format, &ignored) != FORE_OK || format != FORE_JPEG)
        return false;

    bool suits = fore_jpeg_codec.begin(reader, encoded, exif, picture, &ignored) == FORE_OK &&
                 has_usual_size(picture) && fore_jpeg_is_plain(reader, layout);

    fore_jpeg_codec.end(reader);
    return suits;
}

static struct fore_gpu_point stored_point(const struct fore_picture *picture, uint32_t x,
                                          uint32_t y)
{
    struct fore_region stored = fore_orientation_stored(picture, (struct fore_region){x, y, 1, 1});

    return (struct fore_gpu_point){(int)stored.left, (int)stored.top};
}

static struct fore_gpu_point stored_step(const struct fore_picture *picture, uint32_t x, uint32_t y)
{
    struct fore_gpu_point from = stored_point(picture, 0, 0);
    struct fore_gpu_point to = stored_point(picture, x, y);

    return (struct fore_gpu_point){to.x - from.x, to.y - from.y};
}

static struct fore_gpu_picture plan_for(const struct fore_parceller *parceller,
                                        const struct fore_picture *picture,
                                        const struct fore_jpeg_layout *layout)
{
    return (struct fore_gpu_picture){
        .chroma_size = {(int)fore_divide_up(picture->width, 1U << layout->halvings_across),
                        (int)fore_divide_up(picture->height, 1U << layout->halvings_down)},
        .halvings = {(int)layout->halvings_across, (int)layout->halvings_down},
        .corner =
            stored_point(picture, parceller->across.source_start, parceller->down.source_start),
        .step_right = stored_step(picture, 1, 0),
        .step_down = stored_step(picture, 0, 1),
        .width = parceller->across.source_length,
        .height = parceller->down.source_length,
    };
}

static size_t window_bytes(const struct fore_filter *filter)
{
    return filter->outputs * sizeof *filter->windows;
}

static size_t table_bytes(const struct fore_filter *filter)
{
    return window_bytes(filter) + (size_t)filter->outputs * filter->taps * sizeof *filter->weights;
}

static struct fore_gpu_filter copy_filter(const struct fore_filter *filter, uint8_t *table)
{
    uint8_t *weights = mempcpy(table, filter->windows, window_bytes(filter));

    memcpy(weights, filter->weights, table_bytes(filter) - window_bytes(filter));
    return (struct fore_gpu_filter){(unsigned *)table, (short *)weights, filter->outputs,
                                    filter->taps, filter->fraction_bits};
}

static struct fore_parcel *pack(const struct fore_parceller *parceller,
                                const struct fore_picture *picture,
                                const struct fore_jpeg_layout *layout, const uint8_t *start)
{
    size_t length = (size_t)(layout->end - start);
    size_t tables_bytes = table_bytes(&parceller->across) + table_bytes(&parceller->down);
    struct fore_parcel *parcel = malloc(sizeof *parcel + tables_bytes + length);

    if (parcel == NULL)
        return NULL;

    uint8_t *tables = (uint8_t *)(parcel + 1);

    *parcel = (struct fore_parcel){
        .references = 1,
        .encoded = {memcpy(tables + tables_bytes, start, length), length},
        .width = picture->width,
        .height = picture->height,
        .is_grey = layout->is_grey,
        .plan = plan_for(parceller, picture, layout),
        .tables = {tables, tables_bytes},
    };

    parcel->plan.across = copy_filter(&parceller->across, tables);
    parcel->plan.down = copy_filter(&parceller->down, tables + table_bytes(&parceller->across));
    return parcel;
}

struct fore_parcel *fore_parcel_make(struct fore_parceller *parceller,
                                     const struct fore_image_options *options,
                                     struct fore_view encoded, uint64_t seed,
                                     struct fore_image_box *box)
{
    struct fore_picture picture;
    struct fore_jpeg_layout layout;

    if (!suits_gpu(parceller->reader, encoded, options->exif, &picture, &layout))
        return NULL;

    struct fore_region whole = fore_orientation_upright(&picture);
    struct fore_crop_plan crop = fore_crop_choose(options, whole.width, whole.height, seed);

    if (!fore_filter_build(&parceller->across, &crop.across, options->interpolation) ||
        !fore_filter_build(&parceller->down, &crop.down, options->interpolation) ||
        (uint64_t)parceller->across.taps * parceller->down.taps > WINDOW_PIXELS_MAX)
        return NULL;

    struct fore_parcel *parcel = pack(parceller, &picture, &layout, encoded.data);

    if (parcel != NULL)
        parcel->plan.down_first = fore_resize_goes_down_first(&crop, options->interpolation);

    *box = fore_crop_box(&crop);
    return parcel;
}

struct fore_parcel *fore_parcel_ref(struct fore_parcel *parcel)
{
    if (parcel != NULL)
        parcel->references++;
    return parcel;
}

void fore_parcel_unref(struct fore_parcel *parcel)
{
    if (parcel != NULL && --parcel->references == 0)
        free(parcel);
}
