/* Batches that go to a simulated GPU must equal, bit for bit, those that stay on the host. */

#include "loader/simulated_gpu.h"

#include <forefeed/forefeed.h>

#include "transform/gpu_decoder.h"
#include "transform/image.h"

#define SAMPLES 45
#define BATCH_SIZE 6
#define STEPS 10 /* into the second epoch */
#define COLUMNS 3
#define FERRIES 2

/* Sample n is of kind n % KINDS. */
enum kind {
    FULL_CHROMA,
    HALVED_ACROSS,
    HALVED_DOWN,
    HALVED_BOTH_WAYS,
    GREY,
    WITH_RESTARTS,
    PROGRESSIVE,
    INKS,
    TRUNCATED,
    KINDS,
};

struct reading {
    struct fore_image_options image;
    enum fore_route route;
    uint64_t threads;
    uint64_t prefetch;
    bool raises;
    bool is_one_by_one; /* batches of one row, in the stored order */
};

/* What unloading writes. */
struct arrays {
    struct fore_batch *batch;
    bool valid[BATCH_SIZE];
    int64_t labels[BATCH_SIZE];
    struct fore_image_box boxes[BATCH_SIZE];
    void *pixels;
};

static struct fore_buffer make_sample(unsigned number)
{
    static const struct recipe recipes[KINDS] = {
        [HALVED_ACROSS] = {.sampling = {2, 1}},
        [HALVED_DOWN] = {.sampling = {1, 2}},
        [HALVED_BOTH_WAYS] = {.sampling = {2, 2}},
        [GREY] = {.space = JCS_GRAYSCALE},
        [WITH_RESTARTS] = {.sampling = {2, 2}, .restart_interval = 2},
        [PROGRESSIVE] = {.progressive = true},
        [INKS] = {.space = JCS_CMYK},
    };
    struct recipe recipe = recipes[number % KINDS];

    recipe.width = 64 + number * 7 % 30;
    recipe.height = 64 + number * 13 % 70;

    struct fore_buffer jpeg = make_jpeg(recipe);

    insert_orientation(&jpeg, 1 + number % 8);
    jpeg.length /= number % KINDS == TRUNCATED ? 2 : 1;
    return jpeg;
}

static int pack_dataset(void **state)
{
    struct fore_pack_options options = {.size = sizeof options};
    struct fore_packer *packer;
    struct fore_error error;

    assert_int_equal(scratch_make(state), 0);
    assert_ok(fore_packer_open(*state, &options, &packer, &error));

    for (unsigned number = 0; number < SAMPLES; number++) {
        struct fore_buffer jpeg = make_sample(number);
        char digits[16];

        snprintf(digits, sizeof digits, "%u", number);

        struct fore_view label = fore_view_of_text(digits);
        struct fore_sample_field values[] = {
            {"jpg", fore_buffer_view(&jpeg)}, {"cls", label}, {"txt", label}};

        assert_ok(fore_packer_add(packer, &(struct fore_sample){label, values, COLUMNS}, &error));
        fore_buffer_fini(&jpeg);
    }

    assert_ok(fore_packer_commit(packer, &error));
    fore_packer_close(packer);

    setenv("FOREFEED_CACHE_DIR", *state, 1);
    return 0;
}

static int remove_dataset(void **state)
{
    fore_buffer_fini(&gpu.default_stream.tasks);
    return scratch_remove(state);
}

static struct fore_image_options random_crops(enum fore_type type)
{
    struct fore_image_options options = FORE_IMAGE_OPTIONS(20);

    options.width = 27;
    options.crop = FORE_CROP_RANDOM;
    options.flip = true;
    options.exif = true;
    options.type = type;

    for (size_t channel = 0; type != FORE_UINT8 && channel < 3; channel++) {
        options.mean[channel] = 0.4F + 0.03F * (float)channel;
        options.std[channel] = 0.2F + 0.01F * (float)channel;
    }
    return options;
}

static struct fore_loader *open_loader(const char *folder, struct reading reading)
{
    const struct fore_field fields[COLUMNS] = {
        {.name = "jpg", .kind = FORE_FIELD_IMAGE, .image = &reading.image},
        {.name = "cls", .kind = FORE_FIELD_INTEGER},
        {.name = "txt", .kind = FORE_FIELD_TEXT},
    };
    struct fore_loader_options options = {
        .size = sizeof options,
        .batch_size = reading.is_one_by_one ? 1 : BATCH_SIZE,
        .fields = fields,
        .field_count = COLUMNS,
        .shuffle =
            reading.raises || reading.is_one_by_one ? FORE_SHUFFLE_NONE : FORE_SHUFFLE_WINDOW,
        .world_size = 1,
        .skip_bad_samples = !reading.raises,
        .threads = reading.threads,
        .prefetch = reading.prefetch,
        .route = reading.route,
    };
    struct fore_dataset *dataset;
    struct fore_loader *loader;
    struct fore_error error;

    assert_ok(fore_dataset_open(&folder, 1, NULL, &dataset, &error));
    assert_ok(fore_loader_open(dataset, &options, &loader, &error));

    fore_dataset_close(dataset);
    return loader;
}

static double counter_of(const struct fore_loader *loader, const char *wanted)
{
    double value = 0;

    for (size_t i = 0; strcmp(fore_loader_counter(loader, i, &value), wanted) != 0; i++)
        continue;
    return value;
}

static void wait_for_default_stream(void)
{
    struct simulated_event event;
    struct fore_error error;

    assert_ok(fore_cuda_drain(&gpu, NULL, &event, &error));
}

static void unload(struct arrays *arrays)
{
    struct fore_error error;

    arrays->pixels = malloc(arrays->batch->columns[0]->data_bytes);

    struct fore_column_targets columns[COLUMNS] = {{arrays->pixels, arrays->boxes, NULL},
                                                   {arrays->labels, NULL, NULL}};
    struct fore_batch_targets targets = {sizeof targets, NULL,    arrays->valid,
                                         NULL,           columns, COLUMNS};

    assert_ok(fore_batch_unload(arrays->batch, &targets, &error));
    assert_fails(fore_batch_unload(arrays->batch, &targets, &error), FORE_INVALID, "unloaded");
}

static void check_and_free(struct arrays *arrays, struct fore_loader *on_host)
{
    struct fore_batch *expected;
    struct fore_error error;

    assert_ok(fore_loader_next(on_host, &expected, &error));

    const struct fore_column *const *ours = arrays->batch->columns;
    const struct fore_column *const *theirs = expected->columns;
    size_t rows = expected->row_count;

    assert_null(ours[0]->data);
    assert_int_equal(ours[0]->type, theirs[0]->type);
    assert_int_equal(ours[0]->data_bytes, theirs[0]->data_bytes);
    assert_int_equal(arrays->batch->skip_count, expected->skip_count);

    assert_memory_equal(arrays->valid, expected->valid, rows);
    assert_memory_equal(arrays->boxes, theirs[0]->boxes, rows * sizeof *arrays->boxes);
    assert_memory_equal(arrays->pixels, theirs[0]->data, theirs[0]->data_bytes);
    assert_memory_equal(arrays->labels, theirs[1]->data, theirs[1]->data_bytes);
    assert_memory_equal(ours[2]->data, theirs[2]->data, theirs[2]->data_bytes);

    fore_batch_free(expected);
    fore_batch_free(arrays->batch);
    free(arrays->pixels);
}

/* Holds every batch to the end. Gives the first epoch's value of a counter. */
static double compare_with_host(const char *folder, struct reading reading, const char *counter)
{
    struct fore_loader *loader = open_loader(folder, reading);
    struct fore_loader *on_host = open_loader(
        folder, (struct reading){.image = reading.image, .is_one_by_one = reading.is_one_by_one});
    struct arrays held[STEPS];
    struct fore_error error;
    double value = 0;

    for (size_t step = 0; step < STEPS; step++) {
        assert_ok(fore_loader_next(loader, &held[step].batch, &error));
        unload(&held[step]);

        if (held[step].batch->ends_epoch)
            value = counter_of(loader, counter);
    }

    /* Two blocks for each cargo, and two for each ferry that decodes. */
    if (reading.prefetch != FORE_PREFETCH_JUST_IN_TIME)
        assert_in_range(gpu.blocks, 1, 2 * (reading.prefetch + 1 + FERRIES) + 2 * FERRIES);

    fore_loader_close(loader);
    assert_int_equal(gpu.blocks, 0);
    wait_for_default_stream();

    for (size_t step = 0; step < STEPS; step++)
        check_and_free(&held[step], on_host);

    fore_loader_close(on_host);
    return value;
}

static void pixels_cross_as_bytes_and_become_the_same_floats(void **state)
{
    for (enum fore_type type = FORE_UINT8; type <= FORE_FLOAT16; type++) {
        struct reading reading = {random_crops(type), FORE_TO_GPU, 3, .prefetch = 1 + type};
        size_t row_bytes = 3 * 20 * 27 + sizeof(struct fore_image_box) + 2 * sizeof(int64_t) + 1;

        assert_int_equal(compare_with_host(*state, reading, "gpu_bytes"), SAMPLES * row_bytes);
    }
}

static void a_paced_loader_sends_the_same(void **state)
{
    struct reading reading = {random_crops(FORE_UINT8), FORE_TO_GPU, 2,
                              .prefetch = FORE_PREFETCH_JUST_IN_TIME};

    assert_int_equal(compare_with_host(*state, reading, "skipped"), SAMPLES / KINDS);
}

static void the_gpu_decodes_plain_jpegs_to_the_same_pixels(void **state)
{
    struct reading reading = {random_crops(FORE_FLOAT32), FORE_DECODE_ON_GPU, 3, .prefetch = 3};

    assert_int_equal(compare_with_host(*state, reading, "gpu_decoded"),
                     SAMPLES / KINDS * PROGRESSIVE);

    /* Narrow and wide at once, so that some pictures are resized downwards first. */
    reading.image.interpolation = FORE_BICUBIC;
    reading.image.crop = FORE_CROP_NONE;
    reading.image.height = 9;
    reading.image.width = 70;

    assert_int_equal(compare_with_host(*state, reading, "gpu_fallbacks"), SAMPLES / KINDS * 2);
}

static void a_batch_that_nvjpeg_refuses_is_decoded_on_the_host(void **state)
{
    struct reading reading = {random_crops(FORE_UINT8), FORE_DECODE_ON_GPU, 2, .prefetch = 3};
    struct fore_buffer refused = make_sample(GREY);

    gpu.refused_length = refused.length;
    assert_int_equal(compare_with_host(*state, reading, "gpu_refusals"), 1);

    gpu.refused_length = 0;
    fore_buffer_fini(&refused);
}

static void a_batch_with_no_good_row_is_zeros_as_on_the_host(void **state)
{
    _Static_assert(TRUNCATED < STEPS, "one of the batches holds only a bad sample");

    for (enum fore_route route = FORE_TO_GPU; route <= FORE_DECODE_ON_GPU; route++) {
        for (enum fore_type type = FORE_UINT8; type <= FORE_FLOAT16; type++) {
            struct reading reading = {random_crops(type), route, 2, 3, .is_one_by_one = true};

            compare_with_host(*state, reading, "skipped");
        }
    }
}

static void errors_come_at_their_batch_and_leave_the_loader_where_it_was(void **state)
{
    struct reading reading = {random_crops(FORE_UINT8), FORE_DECODE_ON_GPU, .raises = true};
    struct fore_loader *loader = open_loader(*state, reading);
    struct fore_batch *first;
    struct fore_batch *second;
    struct fore_error error;

    gpu.is_full = true;
    assert_fails(fore_loader_next(loader, &first, &error), FORE_NO_MEMORY, "the GPU is full");

    gpu.is_full = false;
    assert_ok(fore_loader_next(loader, &first, &error));
    assert_fails(fore_loader_next(loader, &second, &error), FORE_BAD_SAMPLE, "truncated");
    assert_int_equal(fore_loader_describe(loader)->position, BATCH_SIZE);

    /* One that was never unloaded keeps its own cargo, and nothing else. */
    fore_loader_close(loader);
    assert_int_equal(gpu.blocks, 2);
    fore_batch_free(first);
    assert_int_equal(gpu.blocks, 0);
}

static void pictures_go_in_groups_that_fit_the_workspace(void **state)
{
    struct fore_image_options image = FORE_IMAGE_OPTIONS(16);
    struct fore_gpu_decoder_options options = {.workspace_bytes = 150 * FORE_KIB};
    struct fore_parceller *parceller = fore_parceller_open();
    struct fore_image_decoder *on_host = fore_image_decoder_open(false);
    struct fore_gpu_decoder *decoder;
    struct fore_gpu_order orders[PROGRESSIVE];
    struct fore_image_box box;
    struct fore_error error;
    uint8_t found[PROGRESSIVE][3 * 16 * 16];
    uint8_t expected[PROGRESSIVE][3 * 16 * 16];

    (void)state;
    for (unsigned i = 0; i < PROGRESSIVE; i++) {
        struct fore_buffer jpeg = make_sample(i);
        struct fore_view encoded = fore_buffer_view(&jpeg);

        orders[i] = (struct fore_gpu_order){fore_parcel_make(parceller, &image, encoded, 0, &box),
                                            found[i]};
        assert_ok(fore_image_decode(on_host, &image, encoded, 0, expected[i], &box, &error));
        fore_buffer_fini(&jpeg);
    }

    gpu.groups = 0;
    assert_ok(fore_gpu_kernels_find(0, &options.kernels, &error));
    assert_ok(fore_gpu_decoder_open(&options, &decoder, &error));
    assert_ok(fore_gpu_decode(decoder, orders, PROGRESSIVE, &error));

    assert_in_range(gpu.groups, 2, PROGRESSIVE - 1);
    assert_memory_equal(found, expected, sizeof found);

    for (unsigned i = 0; i < PROGRESSIVE; i++)
        fore_parcel_unref((struct fore_parcel *)orders[i].parcel);

    fore_gpu_decoder_close(decoder);
    fore_image_decoder_close(on_host);
    fore_parceller_close(parceller);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pixels_cross_as_bytes_and_become_the_same_floats),
        cmocka_unit_test(a_paced_loader_sends_the_same),
        cmocka_unit_test(the_gpu_decodes_plain_jpegs_to_the_same_pixels),
        cmocka_unit_test(a_batch_that_nvjpeg_refuses_is_decoded_on_the_host),
        cmocka_unit_test(a_batch_with_no_good_row_is_zeros_as_on_the_host),
        cmocka_unit_test(errors_come_at_their_batch_and_leave_the_loader_where_it_was),
        cmocka_unit_test(pictures_go_in_groups_that_fit_the_workspace),
    };

    return cmocka_run_group_tests(tests, pack_dataset, remove_dataset);
}
