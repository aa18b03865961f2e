/* Draws a job's steps, and a map of which ranks worked longer than the others in each. A cell that
 * stands for several ranks or steps shows the worst of them. */

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "doctor/page_chart.h"
#include "doctor/phrases.h"
#include "format/axis.h"
#include "format/html.h"
#include "model/robust.h"

#define SHARED_ROWS_MAX 80
#define SUSPECT_EDGES_MAX 24 /* at which a row is cut, so that suspects share none with others */
#define ROWS_MAX (SHARED_ROWS_MAX + SUSPECT_EDGES_MAX)

#define MAP_PIXELS 320
#define ROW_PIXELS_LEAST 4
#define ROW_PIXELS_MOST 24
#define LABEL_PIXELS 16
#define BARS_PIXELS 90
#define BAR_UNITS 1000
#define TICKS 5

/* A first step may take a hundred times as long, and would flatten the others. */
#define TALLEST_BAR_MEDIANS 3

/* In percent of the median step. Shade 0 is no record, and shade 1 is below the first of these. */
static const int shade_bounds[] = {3, 6, 12, 25, 50};

#define SHADE_COUNT (FORE_COUNT_OF(shade_bounds) + 2)

struct row {
    size_t first; /* among the ranks that were read */
    size_t count;
    bool is_suspect;
    uint8_t shades[FORE_CHART_COLUMNS];
};

struct map {
    const struct fore_examination *job;
    struct fore_buffer *page;
    const uint32_t *ranks;
    size_t rank_count;
    size_t step_count;
    double median_step;

    size_t column_steps;
    size_t column_count;
    size_t row_ranks;
    size_t row_count;
    size_t row_pixels;
    struct row rows[ROWS_MAX];

    bool has_network_finding;
    bool *is_suspect;
    double *medians; /* of the ranks, in each step */
    double *scratch;
};

static int compare_ranks(const void *first, const void *second)
{
    return fore_compare(*(const uint32_t *)first, *(const uint32_t *)second);
}

static void mark_suspects(const struct fore_diagnosis *diagnosis, struct map *map)
{
    for (size_t i = 0; i < FORE_ITEM_COUNT(diagnosis->findings, struct fore_finding); i++) {
        const struct fore_finding *finding =
            &FORE_ITEMS(diagnosis->findings, struct fore_finding)[i];
        size_t count =
            fore_finding_is_of(finding, map->job) ? FORE_ITEM_COUNT(finding->ranks, uint32_t) : 0;

        map->has_network_finding |= finding->kind == FORE_FINDING_NETWORK;

        for (size_t j = 0; j < count; j++) {
            const uint32_t *found = bsearch(&FORE_ITEMS(finding->ranks, uint32_t)[j], map->ranks,
                                            map->rank_count, sizeof *found, compare_ranks);

            if (found != NULL)
                map->is_suspect[found - map->ranks] = true;
        }
    }
}

static void cut_rows(struct map *map)
{
    size_t edges = 0;

    /* A power of two, as machines and groups mostly have. */
    map->row_ranks = (size_t)1 << fore_bit_length((map->rank_count - 1) / SHARED_ROWS_MAX);

    for (size_t i = 0; i < map->rank_count; i++) {
        bool is_edge = i > 0 && map->is_suspect[i] != map->is_suspect[i - 1];

        if (i % map->row_ranks == 0 || (is_edge && edges++ < SUSPECT_EDGES_MAX))
            map->rows[map->row_count++].first = i;

        map->rows[map->row_count - 1].count++;
        map->rows[map->row_count - 1].is_suspect |= map->is_suspect[i];
    }

    map->row_pixels =
        fore_clamp(MAP_PIXELS / fore_max(map->row_count, 1), ROW_PIXELS_LEAST, ROW_PIXELS_MOST);
}

static double median_of(const struct map *map, const float *values, size_t count, size_t stride)
{
    for (size_t i = 0; i < count; i++)
        map->scratch[i] = isfinite(values[i * stride]) ? (double)values[i * stride] : (double)NAN;
    return fore_median(map->scratch, count);
}

static size_t shade_of(double percent)
{
    size_t shade = isnan(percent) ? 0U : 1U;

    for (size_t i = 0; i < FORE_COUNT_OF(shade_bounds); i++)
        shade += percent >= shade_bounds[i];
    return shade;
}

static void shade_row(const struct map *map, struct row *row)
{
    for (size_t rank = row->first; rank < row->first + row->count; rank++) {
        const float *seconds = &FORE_ITEMS(map->job->own_seconds, float)[rank * map->step_count];

        for (size_t step = 0; step < map->step_count; step++) {
            double excess = (double)seconds[step] - map->medians[step];
            uint8_t *shade = &row->shades[step / map->column_steps];

            *shade = (uint8_t)fore_max(*shade, shade_of(100 * excess / map->median_step));
        }
    }
}

static void draw_step_ticks(const struct map *map)
{
    const int64_t *steps = FORE_ITEMS(map->job->steps, int64_t);
    size_t interval = (size_t)fore_axis_round(fmax((double)map->step_count / TICKS, 1));
    size_t start = steps[0] > 0 ? (interval - (size_t)steps[0] % interval) % interval : 0;

    for (size_t i = start; i < map->step_count; i += interval) {
        struct fore_short_text label;

        snprintf(label.text, sizeof label.text, "%" PRId64, steps[i]);
        fore_chart_draw_tick(map->page,
                             ((double)i + 0.5) / (double)(map->column_count * map->column_steps),
                             label.text);
    }
}

static float longest_step(const struct map *map, size_t first, size_t count)
{
    const float *seconds = FORE_ITEMS(map->job->step_seconds, float);
    float longest = 0;

    for (size_t i = first; i < fore_min(first + count, map->step_count); i++)
        longest = isfinite(seconds[i]) ? fmaxf(longest, seconds[i]) : longest;
    return longest;
}

static void draw_bars(const struct map *map)
{
    double longest = (double)longest_step(map, 0, map->step_count);
    double top = fmin(longest, TALLEST_BAR_MEDIANS * map->median_step);
    double level = fore_axis_round_seconds(top / 3);
    double width = map->column_count > FORE_CHART_COLUMNS / 3 ? 1 : 0.85;

    fore_buffer_print(map->page, "<h2>Length of each step <small>median %s",
                      fore_phrase_seconds(map->median_step).text);
    if (top < longest)
        fore_buffer_print(map->page, "; the longest, %s, is cut off",
                          fore_phrase_seconds(longest).text);
    fore_buffer_print(map->page, "</small></h2>\n");
    fore_chart_begin(map->page, "bars", "The length of each step", BARS_PIXELS);

    for (int i = 0; i * level <= top; i++)
        fore_chart_draw_level(map->page, 1 - i * level / top,
                              i > 0 ? fore_phrase_seconds(i * level).text : "0");

    draw_step_ticks(map);
    fore_chart_begin_marks(map->page, map->column_count, BAR_UNITS);
    fore_buffer_print(map->page, "<path stroke-width=\"%g\" d=\"", width);

    for (size_t i = 0; i < map->column_count; i++) {
        double seconds = (double)longest_step(map, i * map->column_steps, map->column_steps);

        fore_buffer_print(map->page, "M%zu.5 %dv-%.0f", i, BAR_UNITS,
                          BAR_UNITS * fmin(seconds / top, 1));
    }
    fore_buffer_print(map->page, "\"/>\n</svg></svg>\n");
}

/* Each run of cells is one stroke. */
static void draw_shade(const struct map *map, size_t shade)
{
    fore_buffer_print(map->page, "<path class=\"shade-%zu\" transform=\"translate(0 .5)\" d=\"",
                      shade);

    for (size_t y = 0; y < map->row_count; y++) {
        for (size_t start = 0, end = 0; start < map->column_count; start = ++end) {
            while (end < map->column_count && map->rows[y].shades[end] == shade)
                end++;

            if (end > start)
                fore_buffer_print(map->page, "M%zu %zuh%zu", start, y, end - start);
        }
    }
    fore_buffer_print(map->page, "\"/>\n");
}

static void draw_row_label(const struct map *map, size_t y, const char *looks)
{
    fore_buffer_print(map->page, "<text class=\"level%s\" x=\"-10\" y=\"%zu\">%u</text>\n", looks,
                      y * map->row_pixels + map->row_pixels / 2, map->ranks[map->rows[y].first]);
}

/* The first of a run of suspects is labelled, and other rows where there is room. */
static void draw_row_labels(const struct map *map)
{
    size_t room = fore_divide_up(LABEL_PIXELS, map->row_pixels);
    size_t interval = room > 1 ? 2 * room : 1;
    bool is_crowded[ROWS_MAX] = {false};

    for (size_t y = 0; y < map->row_count; y++) {
        if (!map->rows[y].is_suspect || is_crowded[y] ||
            (room > 1 && y > 0 && map->rows[y - 1].is_suspect))
            continue;

        draw_row_label(map, y, " suspect");

        for (size_t near = y + 1 - fore_min(room, y + 1); near < fore_min(y + room, ROWS_MAX);
             near++)
            is_crowded[near] = true;
    }

    for (size_t y = 0; y < map->row_count; y++) {
        if (!is_crowded[y] && map->rows[y].first % (interval * map->row_ranks) == 0)
            draw_row_label(map, y, "");
    }
}

static void draw_row_marks(const struct map *map, size_t y)
{
    const struct row *row = &map->rows[y];
    size_t top = y * map->row_pixels;

    if (row->is_suspect)
        fore_buffer_print(map->page,
                          "<rect class=\"suspect\" x=\"-7\" y=\"%zu\" width=\"5\" height=\"%zu\"/>",
                          top, map->row_pixels);

    fore_buffer_print(map->page,
                      "<rect class=\"row\" y=\"%zu\" width=\"100%%\" height=\"%zu\"><title>", top,
                      map->row_pixels);
    fore_phrase_ranks(map->page, &map->ranks[row->first], row->count, true);
    fore_buffer_print(map->page, "</title></rect>\n");
}

static void draw_legend(const struct map *map)
{
    bool has_suspect = false;
    bool has_gap = false;

    fore_buffer_print(map->page, "<ul class=\"legend\"><li class=\"shade-1\">under %d%%</li>",
                      shade_bounds[0]);

    for (size_t i = 0; i < FORE_COUNT_OF(shade_bounds); i++)
        fore_buffer_print(map->page, "<li class=\"shade-%zu\">from %d%%</li>", i + 2,
                          shade_bounds[i]);

    for (size_t y = 0; y < map->row_count; y++) {
        has_suspect |= map->rows[y].is_suspect;
        has_gap |= memchr(map->rows[y].shades, 0, map->column_count) != NULL;
    }

    fore_buffer_print(
        map->page,
        "%s%s</ul>\n<p class=\"hint\">Colour is the time that a rank spent on its own, "
        "not waiting for others, beyond that of the step's median rank, as a share of "
        "the median step.",
        has_gap ? "<li class=\"shade-0\">no record</li>" : "",
        has_suspect ? "<li class=\"flag\">suspect</li>" : "");

    if (map->has_network_finding)
        fore_buffer_print(map->page, " What a slow network added to its transfers counts too.");

    if (map->row_ranks > 1 || map->column_steps > 1)
        fore_buffer_print(map->page, " A cell shows the worst of up to %zu rank%s and %zu step%s.",
                          map->row_ranks, map->row_ranks == 1 ? "" : "s", map->column_steps,
                          map->column_steps == 1 ? "" : "s");

    if (map->rank_count < map->job->world_size)
        fore_buffer_print(map->page, " It shows the %zu of %u ranks that were read.",
                          map->rank_count, map->job->world_size);
    fore_buffer_print(map->page, "</p>\n");
}

static void draw_ranks(const struct fore_diagnosis *diagnosis, struct map *map)
{
    const float *own_seconds = FORE_ITEMS(map->job->own_seconds, float);

    mark_suspects(diagnosis, map);
    cut_rows(map);

    for (size_t step = 0; step < map->step_count; step++)
        map->medians[step] = median_of(map, &own_seconds[step], map->rank_count, map->step_count);
    for (size_t y = 0; y < map->row_count; y++)
        shade_row(map, &map->rows[y]);

    fore_buffer_print(map->page,
                      "<h2>Who took longer <small>ranks down, steps across</small></h2>\n");
    fore_chart_begin(map->page, "heat", "Ranks by steps", map->row_count * map->row_pixels);
    fore_chart_begin_marks(map->page, map->column_count, map->row_count);

    for (size_t shade = 0; shade < SHADE_COUNT; shade++)
        draw_shade(map, shade);
    fore_buffer_print(map->page, "</svg>\n");

    for (size_t y = 0; y < map->row_count; y++)
        draw_row_marks(map, y);

    draw_row_labels(map);
    draw_step_ticks(map);
    fore_buffer_print(map->page, "</svg>\n");
    draw_legend(map);
}

static void draw(const struct fore_diagnosis *diagnosis, struct map *map)
{
    const struct fore_examination *job = map->job;

    map->column_steps = fore_divide_up(map->step_count, FORE_CHART_COLUMNS);
    map->column_count = fore_divide_up(map->step_count, map->column_steps);
    map->median_step = median_of(map, FORE_ITEMS(job->step_seconds, float), map->step_count, 1);

    if (!(map->median_step > 0))
        return;

    fore_buffer_print(map->page, "<figure class=\"card\">\n<p class=\"hint\">");
    fore_html_text(map->page, fore_buffer_text(&job->job));
    fore_buffer_print(map->page, "</p>\n");
    draw_bars(map);

    if (map->rank_count > 1 &&
        FORE_ITEM_COUNT(job->own_seconds, float) == map->rank_count * map->step_count)
        draw_ranks(diagnosis, map);
    fore_buffer_print(map->page, "</figure>\n");
}

void fore_heat_map_draw(const struct fore_diagnosis *diagnosis,
                        const struct fore_examination *examination, struct fore_buffer *page)
{
    struct map map = {.job = examination,
                      .page = page,
                      .ranks = FORE_ITEMS(examination->ranks, uint32_t),
                      .rank_count = FORE_ITEM_COUNT(examination->ranks, uint32_t),
                      .step_count = FORE_ITEM_COUNT(examination->steps, int64_t)};

    if (map.step_count == 0 || FORE_ITEM_COUNT(examination->step_seconds, float) != map.step_count)
        return;

    map.is_suspect = calloc(map.rank_count + 1, sizeof *map.is_suspect);
    map.medians = calloc(map.step_count, sizeof *map.medians);
    map.scratch = calloc(fore_max(map.rank_count, map.step_count), sizeof *map.scratch);

    if (map.is_suspect != NULL && map.medians != NULL && map.scratch != NULL)
        draw(diagnosis, &map);
    else
        page->failed = true;

    free(map.is_suspect);
    free(map.medians);
    free(map.scratch);
}
