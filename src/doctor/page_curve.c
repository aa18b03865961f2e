/* Draws a suspect's curve over the band of its peers. Where points are merged, the suspect keeps
 * the one that lies farthest from its peers, so that no spike is lost. */

#include <math.h>
#include <stdio.h>
#include <time.h>

#include "base/numbers.h"
#include "doctor/page_chart.h"
#include "doctor/phrases.h"
#include "format/axis.h"
#include "format/html.h"

#define COLUMNS_MAX 400
#define HEIGHT_PIXELS 170
#define UNITS 2000
#define LEVELS 4
#define TICKS 5

/* Beyond this, a place is no step and no time. */
#define PLACE_MAX 1e15

/* A time between these is taken to count from 1970. */
#define EPOCH_LEAST 1e9
#define EPOCH_MOST 1e10

struct plot {
    struct fore_buffer *page;
    struct fore_curve_point points[COLUMNS_MAX];
    size_t count;
    size_t merged;

    double first;
    double span;
    double bottom;
    double level;
    int level_count;
};

static float finite_or_nan(float value)
{
    return isfinite(value) ? value : NAN;
}

static float distance(const struct fore_curve_point *point)
{
    return isnan(point->middle) ? 0 : fabsf(point->suspect - point->middle);
}

static void merge_points(const struct fore_curve *curve, struct plot *plot)
{
    size_t count = FORE_ITEM_COUNT(curve->points, struct fore_curve_point);
    size_t taken = 0;

    plot->merged = fore_divide_up(count, COLUMNS_MAX);

    for (size_t i = 0; i < count; i++) {
        const struct fore_curve_point *given =
            &FORE_ITEMS(curve->points, struct fore_curve_point)[i];
        struct fore_curve_point point = {given->place, finite_or_nan(given->suspect),
                                         finite_or_nan(given->low), finite_or_nan(given->middle),
                                         finite_or_nan(given->high)};

        if (!(fabs(point.place) < PLACE_MAX))
            continue;
        if (taken++ % plot->merged == 0)
            plot->points[plot->count++] = point;

        struct fore_curve_point *kept = &plot->points[plot->count - 1];

        point.low = kept->low = fminf(kept->low, point.low);
        point.high = kept->high = fmaxf(kept->high, point.high);

        if (isnan(kept->suspect) || distance(&point) > distance(kept))
            *kept = point;
    }
}

/* The scale starts at zero unless that would flatten the curves. False if there are no values. */
static bool fit_scales(struct plot *plot)
{
    float least = NAN;
    float most = NAN;

    for (size_t i = 0; i < plot->count; i++) {
        const struct fore_curve_point *point = &plot->points[i];

        least = fminf(fminf(least, point->suspect), fminf(point->low, point->middle));
        most = fmaxf(fmaxf(most, point->suspect), fmaxf(point->high, point->middle));
    }

    if (isnan(least) || isnan(most))
        return false;

    double lowest = least > 0 && least < 0.8F * most ? 0 : (double)least;
    double range = fmax((double)most - lowest, 0.01 * fabs(lowest));

    plot->level = fore_axis_round(range > 0 ? range / LEVELS : 1);
    plot->bottom = plot->level * floor(lowest / plot->level);
    plot->level_count = (int)fmax(1, ceil(((double)most - plot->bottom) / plot->level));

    plot->first = plot->points[0].place;
    plot->span = fmax(plot->points[plot->count - 1].place - plot->first, 1);
    return true;
}

static struct fore_short_text value_label(double value, double level)
{
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P"};
    struct fore_short_text label;
    size_t prefix = 0;

    if (fabs(value) < level / 2)
        value = 0;

    while (fabs(value) >= 1000 && prefix + 1 < FORE_COUNT_OF(prefixes)) {
        value /= 1000;
        prefix++;
    }

    snprintf(label.text, sizeof label.text, "%.4g%s", value, prefixes[prefix]);
    return label;
}

static void draw_axes(const struct plot *plot, bool is_by_time)
{
    double wanted = fmax(plot->span / TICKS, 1);
    double interval = is_by_time ? fore_axis_round_seconds(wanted) : fore_axis_round(wanted);
    double start = is_by_time ? 0 : interval * ceil(plot->first / interval) - plot->first;

    for (int i = 0; i <= plot->level_count; i++)
        fore_chart_draw_level(plot->page, 1 - (double)i / plot->level_count,
                              value_label(plot->bottom + i * plot->level, plot->level).text);

    for (int i = 0; start + i * interval <= plot->span; i++) {
        double offset = start + i * interval;
        struct fore_short_text label = fore_phrase_seconds(offset);

        if (!is_by_time || i == 0)
            snprintf(label.text, sizeof label.text, "%.0f", is_by_time ? 0 : plot->first + offset);
        fore_chart_draw_tick(plot->page, offset / plot->span, label.text);
    }
}

static void draw_point(const struct plot *plot, char command, size_t place, float value)
{
    double across = (plot->points[place].place - plot->first) / plot->span;
    double up = ((double)value - plot->bottom) / (plot->level * plot->level_count);

    fore_buffer_print(plot->page, "%c%.0f %.0f", command, UNITS * across, UNITS * (1 - up));
}

static bool has_band(const struct plot *plot, size_t place)
{
    return place < plot->count && !isnan(plot->points[place].low) &&
           !isnan(plot->points[place].high);
}

static void draw_band(const struct plot *plot)
{
    fore_buffer_print(plot->page, "<path class=\"band\" d=\"");

    for (size_t start = 0, end = 0; start < plot->count; start = ++end) {
        for (; has_band(plot, end); end++)
            draw_point(plot, end == start ? 'M' : 'L', end, plot->points[end].high);

        for (size_t i = end; i > start; i--)
            draw_point(plot, 'L', i - 1, plot->points[i - 1].low);
    }
    fore_buffer_print(plot->page, "\"/>\n");
}

/* A gap breaks the line, and a point between two gaps is a dot. */
static void draw_line(const struct plot *plot, bool is_suspect)
{
    bool is_drawing = false;

    fore_buffer_print(plot->page, "<path class=\"%s\" d=\"", is_suspect ? "suspect" : "median");

    for (size_t i = 0; i < plot->count; i++) {
        float value = is_suspect ? plot->points[i].suspect : plot->points[i].middle;

        if (!isnan(value)) {
            draw_point(plot, is_drawing ? 'L' : 'M', i, value);
            fore_buffer_print(plot->page, "%s", is_drawing ? "" : "h0");
        }
        is_drawing = !isnan(value);
    }
    fore_buffer_print(plot->page, "\"/>\n");
}

static void draw_caption(const struct plot *plot, const struct fore_curve *curve)
{
    char start[64] = "";
    struct tm date;

    if (curve->is_by_time && plot->first > EPOCH_LEAST && plot->first < EPOCH_MOST &&
        gmtime_r(&(time_t){(time_t)plot->first}, &date) != NULL)
        strftime(start, sizeof start, ", from %Y-%m-%d %H:%M:%S UTC", &date);

    fore_buffer_print(plot->page, "<h2>");
    fore_html_text(plot->page, fore_buffer_text(&curve->title));
    fore_buffer_print(plot->page, " <small>%s%s", curve->is_by_time ? "over time" : "by step",
                      start);

    if (plot->merged > 1)
        fore_buffer_print(plot->page, "; each point is the worst of %zu", plot->merged);
    fore_buffer_print(plot->page, "</small></h2>\n");
}

static void draw_legend(const struct plot *plot, const struct fore_finding *finding)
{
    struct fore_buffer *page = plot->page;
    const struct fore_texts *names =
        finding->switches.count > 0 ? &finding->switches : &finding->machines;
    bool has_spread = false;

    for (size_t i = 0; i < plot->count; i++)
        has_spread |= plot->points[i].high > plot->points[i].low;

    fore_buffer_print(page, "<ul class=\"legend\"><li class=\"suspect\">");

    if (finding->ranks.length > 0)
        fore_phrase_ranks(page, FORE_ITEMS(finding->ranks, uint32_t),
                          FORE_ITEM_COUNT(finding->ranks, uint32_t), false);
    else
        fore_html_text(page, names->count == 1 ? names->items[0] : "suspect");

    fore_buffer_print(page, "</li><li class=\"median\">%s</ul>\n",
                      has_spread
                          ? "peers' median</li><li class=\"band\">peers, least to greatest</li>"
                          : "for comparison</li>");
}

void fore_curve_draw(const struct fore_finding *finding, struct fore_buffer *page)
{
    struct plot plot = {.page = page};

    merge_points(&finding->curve, &plot);
    if (!fit_scales(&plot))
        return;

    fore_buffer_print(page, "<figure>\n");
    draw_caption(&plot, &finding->curve);
    fore_chart_begin(page, "curve", "The suspect against its peers", HEIGHT_PIXELS);
    draw_axes(&plot, finding->curve.is_by_time);

    fore_chart_begin_marks(page, UNITS, UNITS);
    draw_band(&plot);
    draw_line(&plot, false);
    draw_line(&plot, true);
    fore_buffer_print(page, "</svg></svg>\n");

    draw_legend(&plot, finding);
    fore_buffer_print(page, "</figure>\n");
}
