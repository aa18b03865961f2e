/* The reports, on diagnoses that no small input would give, and the forest's shifts. */

#include <float.h>
#include <math.h>

#include "base/numbers.h"
#include "base/random.h"
#include "doctor/operation_model.h"
#include "doctor/report.h"
#include "support/check.h"

static struct fore_examination *add_job(struct fore_diagnosis *diagnosis, uint32_t rank_count,
                                        int64_t step_count)
{
    struct fore_examination *job = fore_diagnosis_add_examination(diagnosis);
    const float second = 1;

    *job = (struct fore_examination){.source = "logs", .world_size = rank_count, .is_judged = true};

    for (int64_t step = 0; step < step_count; step++) {
        fore_buffer_append(&job->steps, &step, sizeof step);
        fore_buffer_append(&job->step_seconds, &second, sizeof second);
    }

    for (uint32_t rank = 0; rank < rank_count; rank++)
        fore_buffer_append(&job->ranks, &rank, sizeof rank);

    fore_buffer_append_zeros(&job->own_seconds, rank_count * (size_t)step_count * sizeof(float));
    return job;
}

/* Frees the diagnosis. */
static struct fore_buffer page_of(struct fore_diagnosis *diagnosis)
{
    struct fore_buffer page = {0};

    fore_diagnosis_render_page(diagnosis, &page);
    fore_diagnosis_fini(diagnosis);
    assert_false(page.failed);
    return page;
}

static void one_slow_step_of_one_rank_survives_merging(void **state)
{
    struct fore_diagnosis diagnosis = {0};
    struct fore_examination *job = add_job(&diagnosis, 640, 1900);

    (void)state;
    FORE_ITEMS(job->own_seconds, float)[345 * 1900 + 1234] = 0.3F;

    struct fore_buffer page = page_of(&diagnosis);

    assert_non_null(strstr(fore_buffer_text(&page),
                           "\"shade-5\" transform=\"translate(0 .5)\" d=\"M123 43h1\""));
    assert_non_null(strstr(fore_buffer_text(&page), "the worst of up to 8 ranks and 10 steps"));
    fore_buffer_fini(&page);
}

static void the_noisiest_page_stays_under_a_megabyte(void **state)
{
    static const float shades[] = {NAN, 0, 0, 0, 0, 0.06F, 0.1F, 0.2F, 0.4F, 0.8F};
    struct fore_diagnosis diagnosis = {0};
    struct fore_random random = {1};

    (void)state;

    for (int i = 0; i < 20; i++) {
        struct fore_examination *job = add_job(&diagnosis, 80, 190);
        struct fore_finding *finding = fore_diagnosis_add(&diagnosis, FORE_FINDING_COMPUTE);

        for (size_t cell = 0; cell < FORE_ITEM_COUNT(job->own_seconds, float); cell++)
            FORE_ITEMS(job->own_seconds, float)[cell] = shades[fore_random_below(&random, 10)];

        for (int step = 0; step < 10000; step++)
            fore_buffer_append(&finding->curve.points, &(struct fore_curve_point){step, 9, 1, 2, 3},
                               sizeof(struct fore_curve_point));
    }

    struct fore_buffer page = page_of(&diagnosis);

    assert_in_range(page.length, 500000, 1000000);
    assert_non_null(strstr(fore_buffer_text(&page), "4 of 20 jobs are drawn"));
    fore_buffer_fini(&page);
}

static void no_value_makes_a_shape_that_is_not_a_number(void **state)
{
    static const float values[] = {NAN, INFINITY, -INFINITY, FLT_MAX, -FLT_MAX, FLT_MIN, 0, 1, -1};
    const size_t count = FORE_COUNT_OF(values);

    (void)state;

    for (size_t i = 0; i < 2 * count * count; i++) {
        float first = values[i % count];
        float second = values[i / count % count];
        struct fore_curve_point points[] = {{0, first, first, second, second},
                                            {(double)fabsf(second), second, first, first, first}};
        struct fore_diagnosis diagnosis = {0};
        struct fore_examination *job = add_job(&diagnosis, 2, 3);
        struct fore_finding *finding = fore_diagnosis_add(&diagnosis, FORE_FINDING_MACHINE);

        finding->curve.is_by_time = i >= count * count;
        fore_buffer_append(&finding->curve.points, points, sizeof points);
        FORE_ITEMS(job->own_seconds, float)[0] = FORE_ITEMS(job->step_seconds, float)[0] = first;
        FORE_ITEMS(job->own_seconds, float)[3] = FORE_ITEMS(job->step_seconds, float)[1] = second;

        struct fore_buffer page = page_of(&diagnosis);
        const char *body = strstr(fore_buffer_text(&page), "<main>");

        assert_null(strstr(body, "nan"));
        assert_null(strstr(body, "inf"));
        fore_buffer_fini(&page);
    }
}

static void all_is_well_only_where_all_was_judged(void **state)
{
    struct fore_diagnosis diagnosis = {0};

    (void)state;
    add_job(&diagnosis, 2, 1)->is_judged = false;
    assert_non_null(strstr(fore_diagnosis_verdict(&diagnosis), "There is too little evidence"));

    add_job(&diagnosis, 2, 1);
    assert_non_null(strstr(fore_diagnosis_verdict(&diagnosis), "but some of the evidence"));

    FORE_ITEMS(diagnosis.examinations, struct fore_examination)->is_judged = true;
    assert_non_null(strstr(fore_diagnosis_verdict(&diagnosis), "holds the job up"));
    fore_diagnosis_fini(&diagnosis);
}

static void a_shift_moves_the_thresholds_of_its_feature(void **state)
{
    static const char *const names[] = {"a", "b"};
    static const char model[] =
        "{\"format\": \"forefeed-operations-model\", \"version\": 1, \"features\": "
        "[{\"name\": \"a\", \"centre\": 0}, {\"name\": \"b\", \"centre\": 7}], "
        "\"trees\": [[[0, 1, 1, 2], 0, 0.5], [[1, 10, 1, 2], 0, 1]]}";
    struct fore_forest forest;
    struct fore_error error;

    (void)state;
    assert_ok(fore_operation_model_parse(fore_view_of_text(model), names, 2, &forest, &error));

    assert_true(forest.centres[1] == 7);
    assert_true(fore_forest_answer(&forest, (float[]){1, 10}, NULL) == 0);
    assert_true(fore_forest_answer(&forest, (float[]){2, 12}, NULL) == 0.75);
    assert_true(fore_forest_answer(&forest, (float[]){2, 12}, (float[]){0, 2}) == 0.25);
    assert_true(fore_forest_answer(&forest, (float[]){0, NAN}, NULL) == 0.5);
    fore_forest_fini(&forest);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_slow_step_of_one_rank_survives_merging),
        cmocka_unit_test(the_noisiest_page_stays_under_a_megabyte),
        cmocka_unit_test(no_value_makes_a_shape_that_is_not_a_number),
        cmocka_unit_test(all_is_well_only_where_all_was_judged),
        cmocka_unit_test(a_shift_moves_the_thresholds_of_its_feature),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
