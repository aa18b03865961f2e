/* Lays a group of pictures out in one workspace on the GPU: first the plans and their tables, then
 * all the planes, and then all the regions in RGB. */

#include "transform/gpu_decoder.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "base/numbers.h"
#include "device/nvjpeg.h"

#define ALIGNMENT_BYTES 256
#define PITCH_UNIT_BYTES 64

/* The tallest of a JPEG's units, which a decoder may write whole. */
#define UNIT_ROWS 16

struct fore_gpu_decoder {
    struct fore_gpu_decoder_options options;
    struct fore_nvjpeg *nvjpeg;
    void *event;

    void *workspace;
    uint64_t capacity_bytes;

    /* For the group in hand. */
    struct fore_buffer plans;
    struct fore_buffer pictures;
};

struct needs {
    uint64_t plan_bytes;
    uint64_t plane_bytes;
    uint64_t region_bytes;
};

enum fore_status fore_gpu_decoder_open(const struct fore_gpu_decoder_options *options,
                                       struct fore_gpu_decoder **decoder, struct fore_error *error)
{
    struct fore_cuda *cuda = options->kernels.cuda;
    struct fore_gpu_decoder *opened = calloc(1, sizeof *opened);

    if (opened == NULL)
        return fore_fail_memory(error);

    opened->options = *options;
    enum fore_status status = fore_cuda_event_open(cuda, &opened->event, error);

    if (status == FORE_OK)
        status = fore_nvjpeg_open(cuda, options->allow_engines, &opened->nvjpeg, error);

    if (status != FORE_OK) {
        fore_gpu_decoder_close(opened);
        return status;
    }

    *decoder = opened;
    return FORE_OK;
}

void fore_gpu_decoder_close(struct fore_gpu_decoder *decoder)
{
    if (decoder == NULL)
        return;

    fore_nvjpeg_close(decoder->nvjpeg);
    fore_cuda_free(decoder->options.kernels.cuda, decoder->workspace);
    fore_cuda_event_close(decoder->options.kernels.cuda, decoder->event);
    fore_buffer_fini(&decoder->plans);
    fore_buffer_fini(&decoder->pictures);
    free(decoder);
}

static struct fore_nvjpeg_picture unplaced_planes(const struct fore_parcel *parcel)
{
    struct fore_nvjpeg_picture picture = {parcel->encoded, .plane_count = parcel->is_grey ? 1 : 3};

    for (unsigned i = 0; i < picture.plane_count; i++) {
        struct fore_nvjpeg_plane *plane = &picture.planes[i];

        plane->width = i == 0 ? parcel->width : (uint32_t)parcel->plan.chroma_size.x;
        plane->height = i == 0 ? parcel->height : (uint32_t)parcel->plan.chroma_size.y;
        plane->pitch_bytes = (uint32_t)fore_round_up(plane->width, PITCH_UNIT_BYTES);
    }
    return picture;
}

static uint64_t plane_bytes(const struct fore_nvjpeg_plane *plane)
{
    return plane->pitch_bytes * fore_round_up(plane->height, UNIT_ROWS);
}

static uint64_t region_bytes(const struct fore_gpu_picture *plan)
{
    return fore_round_up(sizeof *plan->pixels * plan->width * plan->height, ALIGNMENT_BYTES);
}

static struct needs with_one_more(struct needs needs, const struct fore_parcel *parcel)
{
    struct fore_nvjpeg_picture picture = unplaced_planes(parcel);

    needs.plan_bytes += fore_round_up(sizeof parcel->plan + parcel->tables.length, ALIGNMENT_BYTES);
    needs.region_bytes += region_bytes(&parcel->plan);

    for (unsigned i = 0; i < picture.plane_count; i++)
        needs.plane_bytes += plane_bytes(&picture.planes[i]);
    return needs;
}

static uint64_t total_bytes(struct needs needs)
{
    return needs.plan_bytes + needs.plane_bytes + needs.region_bytes;
}

/* How many of the first orders go together. */
static size_t choose_group(const struct fore_gpu_order *orders, size_t count, uint64_t room_bytes,
                           struct needs *needs)
{
    size_t taken = 1;

    *needs = with_one_more((struct needs){0}, orders[0].parcel);

    for (; taken < count; taken++) {
        struct needs more = with_one_more(*needs, orders[taken].parcel);

        if (total_bytes(more) > room_bytes)
            break;
        *needs = more;
    }
    return taken;
}

/* Freeing stalls the trainer, so the workspace grows in few steps. */
static enum fore_status reserve(struct fore_gpu_decoder *decoder, uint64_t size_bytes,
                                struct fore_error *error)
{
    struct fore_cuda *cuda = decoder->options.kernels.cuda;

    if (size_bytes <= decoder->capacity_bytes)
        return FORE_OK;

    uint64_t wanted_bytes = fore_max(
        size_bytes, fore_min(size_bytes + size_bytes / 2, decoder->options.workspace_bytes));

    fore_cuda_free(cuda, decoder->workspace);
    enum fore_status status = fore_cuda_allocate(cuda, wanted_bytes, &decoder->workspace, error);

    decoder->capacity_bytes = status == FORE_OK ? wanted_bytes : 0;
    return status;
}

static void move_filter(struct fore_gpu_filter *filter, const uint8_t *from, const uint8_t *to)
{
    filter->windows = (const unsigned *)(to + ((const uint8_t *)filter->windows - from));
    filter->weights = (const short *)(to + ((const uint8_t *)filter->weights - from));
}

/* `next` has the offsets of the picture's three parts, and is moved past them. */
static void place(struct fore_gpu_decoder *decoder, const struct fore_gpu_order *order,
                  size_t number, struct needs *next)
{
    const struct fore_parcel *parcel = order->parcel;
    struct fore_gpu_picture *plan = &FORE_ITEMS(decoder->plans, struct fore_gpu_picture)[number];
    struct fore_nvjpeg_picture picture = unplaced_planes(parcel);
    uint8_t *workspace = decoder->workspace;

    for (unsigned i = 0; i < picture.plane_count; i++) {
        picture.planes[i].data = workspace + next->plane_bytes;
        next->plane_bytes += plane_bytes(&picture.planes[i]);
    }
    FORE_ITEMS(decoder->pictures, struct fore_nvjpeg_picture)[number] = picture;

    *plan = parcel->plan;
    plan->luma = picture.planes[0].data;
    plan->luma_pitch = picture.planes[0].pitch_bytes;
    plan->chroma[0] = picture.planes[1].data;
    plan->chroma[1] = picture.planes[2].data;
    plan->chroma_pitch = picture.planes[1].pitch_bytes;
    plan->output = order->output;

    plan->pixels = (unsigned *)(workspace + next->region_bytes);
    next->region_bytes += region_bytes(plan);

    memcpy(decoder->plans.data + next->plan_bytes, parcel->tables.data, parcel->tables.length);
    move_filter(&plan->across, parcel->tables.data, workspace + next->plan_bytes);
    move_filter(&plan->down, parcel->tables.data, workspace + next->plan_bytes);
    next->plan_bytes += parcel->tables.length;
}

static enum fore_status lay_out(struct fore_gpu_decoder *decoder,
                                const struct fore_gpu_order *orders, size_t count,
                                struct needs needs, struct fore_error *error)
{
    struct needs next = {count * sizeof(struct fore_gpu_picture), needs.plan_bytes,
                         needs.plan_bytes + needs.plane_bytes};
    enum fore_status status = reserve(decoder, total_bytes(needs), error);

    if (status != FORE_OK)
        return status;

    fore_buffer_clear(&decoder->plans);
    fore_buffer_clear(&decoder->pictures);

    if (fore_buffer_extend(&decoder->plans, needs.plan_bytes) == NULL ||
        fore_buffer_extend(&decoder->pictures, count * sizeof(struct fore_nvjpeg_picture)) == NULL)
        return fore_fail_memory(error);

    for (size_t i = 0; i < count; i++)
        place(decoder, &orders[i], i, &next);
    return FORE_OK;
}

static enum fore_status decode_group(struct fore_gpu_decoder *decoder, size_t count,
                                     struct fore_error *error)
{
    const struct fore_gpu_kernels *kernels = &decoder->options.kernels;
    void *stream = decoder->options.stream;
    enum fore_status status = fore_cuda_copy(kernels->cuda, stream, decoder->workspace,
                                             decoder->plans.data, decoder->plans.length, error);

    if (status == FORE_OK)
        status = fore_nvjpeg_decode(decoder->nvjpeg, stream,
                                    FORE_ITEMS(decoder->pictures, struct fore_nvjpeg_picture),
                                    count, error);

    if (status == FORE_OK)
        status = fore_gpu_render(kernels, stream, decoder->workspace, count, error);

    /* Even a call that failed may have queued work that reads the parcels. */
    enum fore_status drained = fore_cuda_drain(kernels->cuda, stream, decoder->event, error);

    return drained != FORE_OK ? drained : status;
}

enum fore_status fore_gpu_decode(struct fore_gpu_decoder *decoder,
                                 const struct fore_gpu_order *orders, size_t count,
                                 struct fore_error *error)
{
    enum fore_status status = FORE_OK;

    for (size_t done = 0; status == FORE_OK && done < count;) {
        struct needs needs;
        size_t taken =
            choose_group(orders + done, count - done, decoder->options.workspace_bytes, &needs);

        status = lay_out(decoder, orders + done, taken, needs, error);
        if (status == FORE_OK)
            status = decode_group(decoder, taken, error);

        done += taken;
    }
    return status;
}
