/* The loader through its public C calls, so that the sanitizers see all of its threads. */

#include "support/check.h"

#include <stdio.h>
#include <stdlib.h>

#include <forefeed/forefeed.h>

#include "base/buffer.h"
#include "base/hash.h"
#include "base/numbers.h"
#include "base/random.h"

#define SAMPLES 1500
#define VALUE_BYTES_MAX 30000
#define BAD_EVERY 100

static const struct fore_field fields[] = {
    {.name = "txt", .kind = FORE_FIELD_TEXT},
    {.name = "cls", .kind = FORE_FIELD_INTEGER},
    {.name = "bin", .kind = FORE_FIELD_RAW},
};

static size_t make_value(uint64_t number, uint8_t *bytes)
{
    size_t length = number % 7 == 0 ? 0 : fore_mix(number) % VALUE_BYTES_MAX;

    fill_with_noise(bytes, length, number);
    return length;
}

static int pack_dataset(void **state)
{
    struct fore_pack_options options = {.size = sizeof options, .shard_bytes = 3 * FORE_MIB};
    struct fore_packer *packer;
    struct fore_error error;
    static uint8_t bytes[VALUE_BYTES_MAX];

    assert_int_equal(scratch_make(state), 0);
    assert_ok(fore_packer_open(*state, &options, &packer, &error));

    for (unsigned number = 0; number < SAMPLES; number++) {
        char digits[16];

        snprintf(digits, sizeof digits, "%u", number);

        struct fore_sample_field values[] = {
            {"bin", {bytes, make_value(number, bytes)}},
            {"cls", fore_view_of_text(digits)},
            {"txt", fore_view_of_text(number % 3 == 0 ? "\xef\xbb\xbftext" : "text")},
        };
        struct fore_sample sample = {fore_view_of_text(digits), values,
                                     number % BAD_EVERY == BAD_EVERY - 1 ? 2 : 3};

        assert_ok(fore_packer_add(packer, &sample, &error));
    }

    assert_ok(fore_packer_commit(packer, &error));
    fore_packer_close(packer);

    setenv("FOREFEED_CACHE_DIR", *state, 1);
    return 0;
}

static struct fore_loader_options usual_options(void)
{
    return (struct fore_loader_options){
        .size = sizeof(struct fore_loader_options),
        .batch_size = 24,
        .fields = fields,
        .field_count = FORE_COUNT_OF(fields),
        .shuffle_window_bytes = FORE_MIB,
        .world_size = 1,
        .skip_bad_samples = true,
    };
}

static struct fore_loader *open_loader(const char *folder, struct fore_loader_options options,
                                       bool remote)
{
    struct fore_dataset *dataset;
    struct fore_loader *loader;
    struct fore_error error;

    setenv("FOREFEED_REMOTE_PATHS", remote ? folder : "", 1);
    assert_ok(fore_dataset_open(&folder, 1, NULL, &dataset, &error));
    assert_ok(fore_loader_open(dataset, &options, &loader, &error));

    fore_dataset_close(dataset);
    return loader;
}

static struct fore_view row_of(const struct fore_column *column, size_t row)
{
    return (struct fore_view){(const uint8_t *)column->data + column->offsets[row],
                              (size_t)(column->offsets[row + 1] - column->offsets[row])};
}

/* Checks every row against its label, and gives a hash of the labels and the flags. */
static uint64_t check_batch(const struct fore_batch *batch, unsigned *seen)
{
    const int64_t *labels = batch->columns[1]->data;
    static uint8_t bytes[VALUE_BYTES_MAX];

    for (size_t row = 0; row < batch->row_count; row++) {
        struct fore_view expected = {bytes, make_value((uint64_t)labels[row], bytes)};

        assert_true(fore_view_equal(row_of(batch->columns[2], row), expected));
        assert_true(fore_view_equal(row_of(batch->columns[0], row), fore_view_of_text("text")));
        seen[labels[row]] += batch->valid[row];
    }

    return fore_hash(labels, batch->row_count * sizeof *labels) +
           fore_hash(batch->valid, batch->row_count);
}

static uint64_t read_two_epochs(const char *folder, struct fore_loader_options options, bool remote)
{
    struct fore_loader *loader = open_loader(folder, options, remote);
    struct fore_error error;
    unsigned seen[SAMPLES] = {0};
    uint64_t hash = 0;

    while (fore_loader_describe(loader)->epoch < 2) {
        struct fore_batch *batch;

        assert_ok(fore_loader_next(loader, &batch, &error));
        hash = fore_seed_derive(hash, check_batch(batch, seen));
        fore_batch_free(batch);
    }
    fore_loader_close(loader);

    for (size_t number = 0; number < SAMPLES; number++)
        assert_int_equal(seen[number], number % BAD_EVERY == BAD_EVERY - 1 ? 0 : 2);
    return hash;
}

/* TSan is slow, and looks at the threads, which are the same for every shuffle. */
static bool is_repeat(unsigned shuffle, uint64_t variant)
{
#ifdef __SANITIZE_THREAD__
    return by_effort(variant % (FORE_SHUFFLE_NONE + 1), shuffle) != shuffle;
#else
    (void)shuffle;
    (void)variant;
    return false;
#endif
}

static void batches_do_not_depend_on_threads_or_the_cache(void **state)
{
    for (unsigned shuffle = 0; shuffle <= FORE_SHUFFLE_NONE; shuffle++) {
        struct fore_loader_options options = usual_options();

        options.shuffle = (enum fore_shuffle)shuffle;
        options.threads = 1;

        uint64_t expected = read_two_epochs(*state, options, false);

        for (uint64_t variant = 0; variant < 4; variant++) {
            if (is_repeat(shuffle, variant))
                continue;

            options.threads = 2 + 2 * variant;
            options.epochs = variant % 3;
            options.memory_bytes = variant < 3 ? 6 * FORE_MIB : 0;
            options.no_cache_folder = variant == 0;
            options.cache_bytes = variant == 1 ? 5 * FORE_MIB : 0;

            assert_int_equal(read_two_epochs(*state, options, true), expected);
        }
    }
}

static void jumping_about_leaves_nothing_behind(void **state)
{
    struct fore_loader_options options = usual_options();
    struct fore_loader *loader = open_loader(*state, options, true);
    struct fore_batch *batches[2];
    struct fore_error error;
    unsigned seen[SAMPLES] = {0};

    for (uint64_t round = 0; round < 12; round++) {
        assert_ok(fore_loader_seek(loader, round % 5, 0, &error));
        assert_ok(fore_loader_next(loader, &batches[0], &error));
        fore_batch_free(batches[0]);

        char *saved = fore_loader_save(loader);

        assert_ok(fore_loader_next(loader, &batches[0], &error));
        assert_ok(fore_loader_restore(loader, saved, &error));
        free(saved);

        if (round % 4 == 0)
            fore_loader_rest(loader);
        assert_ok(fore_loader_next(loader, &batches[1], &error));

        assert_int_equal(check_batch(batches[0], seen), check_batch(batches[1], seen));
        fore_batch_free(batches[0]);
        fore_batch_free(batches[1]);
    }
    fore_loader_close(loader);
}

static void a_balanced_mixture_gives_each_rank_sound_rows(void **state)
{
    const char *folder = *state;
    struct fore_loader_options options = usual_options();
    struct fore_dataset *dataset;
    struct fore_error error;
    unsigned seen[SAMPLES] = {0};

    setenv("FOREFEED_REMOTE_PATHS", folder, 1);
    assert_ok(fore_dataset_open(&folder, 1, NULL, &dataset, &error));

    struct fore_mix mix = {sizeof mix, (struct fore_dataset *[]){dataset, dataset},
                           (double[]){2, 1}, 2, UINT64_C(3) * SAMPLES};

    options.balance = true;
    options.threads = 3;
    options.world_size = 4;

    for (; options.rank < options.world_size; options.rank++) {
        struct fore_loader *loader;

        assert_ok(fore_loader_open_mix(&mix, &options, &loader, &error));

        while (fore_loader_describe(loader)->epoch == 0) {
            struct fore_batch *batch;

            assert_ok(fore_loader_next(loader, &batch, &error));
            check_batch(batch, seen);
            fore_batch_free(batch);
        }
        fore_loader_close(loader);
    }
    fore_dataset_close(dataset);

    for (size_t number = 0; number < SAMPLES; number++)
        assert_int_equal(seen[number], number % BAD_EVERY == BAD_EVERY - 1 ? 0 : 3);
}

static void a_batch_outlives_its_loader(void **state)
{
    struct fore_loader *loader = open_loader(*state, usual_options(), false);
    struct fore_batch *batch;
    struct fore_error error;
    unsigned seen[SAMPLES] = {0};

    assert_ok(fore_loader_next(loader, &batch, &error));
    uint64_t before = check_batch(batch, seen);

    fore_loader_close(loader);
    assert_int_equal(check_batch(batch, seen), before);
    assert_string_equal(batch->columns[2]->name, "bin");
    fore_batch_free(batch);
}

static void an_error_comes_with_its_own_batch_and_moves_nothing(void **state)
{
    struct fore_loader_options options = usual_options();
    struct fore_batch *batch;
    struct fore_error error;

    options.shuffle = FORE_SHUFFLE_NONE;
    options.skip_bad_samples = false;
    options.threads = 4;

    struct fore_loader *loader = open_loader(*state, options, true);

    for (uint64_t step = 0; step < BAD_EVERY / options.batch_size; step++) {
        assert_ok(fore_loader_next(loader, &batch, &error));
        fore_batch_free(batch);
    }

    for (int attempt = 0; attempt < 2; attempt++) {
        assert_fails(fore_loader_next(loader, &batch, &error), FORE_BAD_SAMPLE,
                     "shard-000000.tar, sample \"99\": it has no field \"txt\"");
        assert_int_equal(fore_loader_describe(loader)->position, 96);
    }
    fore_loader_close(loader);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(batches_do_not_depend_on_threads_or_the_cache),
        cmocka_unit_test(jumping_about_leaves_nothing_behind),
        cmocka_unit_test(a_balanced_mixture_gives_each_rank_sound_rows),
        cmocka_unit_test(a_batch_outlives_its_loader),
        cmocka_unit_test(an_error_comes_with_its_own_batch_and_moves_nothing),
    };

    return cmocka_run_group_tests(tests, pack_dataset, scratch_remove);
}
