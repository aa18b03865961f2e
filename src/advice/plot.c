/* Draws the trials of an advice as SVG. Kin are joined by a line; one that stands alone is grey. */

#include "advice/plot.h"

#include <math.h>
#include <stdio.h>

#include "advice/wording.h"
#include "format/axis.h"

#define WIDTH 560
#define HEIGHT 320
#define LEFT 64.0
#define RIGHT 540.0
#define TOP 14.0
#define BOTTOM 276.0

#define STEPS_UP 5
#define RATIO_MARGIN 1.2
#define LEAST_RATIO 4
#define LEAST_VALUE 1e-12
#define LABEL_SPACING 56

struct plot {
    const struct fore_advice *advice;
    struct fore_buffer *page;
    enum fore_quantity across;
    enum fore_quantity up;

    double leftmost;
    double rightmost;
    double step;
    double topmost;
};

/* A run of kin among the advice's trials. */
struct series {
    const struct fore_trial *trials;
    size_t count;
    size_t lines_before;
};

static double value_of(const struct fore_trial *trial, enum fore_quantity quantity)
{
    const double values[] = {
        [FORE_QUANTITY_HOT_BYTES] = (double)trial->hot_bytes,
        [FORE_QUANTITY_COST] = fmax(trial->monthly_cost, LEAST_VALUE),
        [FORE_QUANTITY_HIT_RATE] = trial->hit_rate,
        [FORE_QUANTITY_HOT_HIT_RATE] = trial->hot_hit_rate,
        [FORE_QUANTITY_TRAFFIC] = (double)trial->fetched_bytes + (double)trial->moved_bytes,
        [FORE_QUANTITY_LATENCY] = trial->mean_latency_seconds,
        [FORE_QUANTITY_GPU_TIME] = trial->gpu_seconds_lost,
    };

    return values[quantity];
}

static struct fore_short_text label_of(double value, enum fore_quantity quantity)
{
    struct fore_short_text label;

    if (quantity == FORE_QUANTITY_HOT_BYTES || quantity == FORE_QUANTITY_TRAFFIC)
        return fore_size_format((uint64_t)(value + 0.5));
    if (quantity == FORE_QUANTITY_LATENCY || quantity == FORE_QUANTITY_GPU_TIME)
        return fore_seconds_format(value);

    if (quantity == FORE_QUANTITY_COST)
        snprintf(label.text, sizeof label.text, "%g", value);
    else
        snprintf(label.text, sizeof label.text, "%.3g%%", 100 * value);
    return label;
}

static double step_from(double value, enum fore_quantity quantity)
{
    bool is_time = quantity == FORE_QUANTITY_LATENCY || quantity == FORE_QUANTITY_GPU_TIME;

    return is_time ? fore_axis_round_seconds(value) : fore_axis_round(value);
}

static void fit_scales(struct plot *plot)
{
    double least = INFINITY;
    double most = 0;
    double highest = 0;

    for (size_t i = 0; i < plot->advice->trial_count; i++) {
        least = fmin(least, value_of(&plot->advice->trials[i], plot->across));
        most = fmax(most, value_of(&plot->advice->trials[i], plot->across));
        highest = fmax(highest, value_of(&plot->advice->trials[i], plot->up));
    }

    double margin = fmax(RATIO_MARGIN, sqrt(LEAST_RATIO * least / most));

    highest = highest > 0 ? highest : 1;
    plot->leftmost = least / margin;
    plot->rightmost = most * margin;
    plot->step = step_from(highest / STEPS_UP, plot->up);
    plot->topmost = plot->step * ceil(highest / plot->step - 1e-9);
}

static double x_of(const struct plot *plot, double value)
{
    return LEFT +
           (RIGHT - LEFT) * log(value / plot->leftmost) / log(plot->rightmost / plot->leftmost);
}

static double y_of(const struct plot *plot, double value)
{
    return BOTTOM - (BOTTOM - TOP) * value / plot->topmost;
}

static void draw_axes(const struct plot *plot)
{
    double labelled_x = -INFINITY;

    for (int i = 0; i <= (int)lround(plot->topmost / plot->step); i++) {
        double y = y_of(plot, i * plot->step);

        fore_buffer_print(plot->page,
                          "<path class=\"grid\" d=\"M%g %.1fH%g\"/>"
                          "<text x=\"%g\" y=\"%.1f\" text-anchor=\"end\">%s</text>\n",
                          LEFT, y, RIGHT, LEFT - 8, y + 4, label_of(i * plot->step, plot->up).text);
    }

    double value = fore_axis_round(plot->leftmost);

    while (value < plot->rightmost) {
        double x = x_of(plot, value);

        if (x - labelled_x >= LABEL_SPACING) {
            labelled_x = x;
            fore_buffer_print(plot->page,
                              "<path class=\"grid\" d=\"M%.1f %gV%g\"/>"
                              "<text x=\"%.1f\" y=\"%g\" text-anchor=\"middle\">%s</text>\n",
                              x, TOP, BOTTOM, x, BOTTOM + 18, label_of(value, plot->across).text);
        }
        value = fore_axis_round(value * RATIO_MARGIN);
    }

    fore_buffer_print(plot->page, "<text x=\"%g\" y=\"%d\" text-anchor=\"middle\">%s</text>\n",
                      (LEFT + RIGHT) / 2, HEIGHT - 4,
                      plot->across == FORE_QUANTITY_COST ? "cost a month" : "size of the hot tier");
}

static void draw_cost_mark(const struct plot *plot, double cost, const char *name, double y)
{
    if (plot->across == FORE_QUANTITY_COST && cost > plot->leftmost && cost < plot->rightmost)
        fore_buffer_print(plot->page,
                          "<path class=\"mark\" d=\"M%.1f %gV%g\"/>"
                          "<text x=\"%.1f\" y=\"%g\" text-anchor=\"end\">%s</text>\n",
                          x_of(plot, cost), TOP, BOTTOM, x_of(plot, cost) - 5, y, name);
}

static void draw_marks(const struct plot *plot)
{
    const struct fore_question *question = plot->advice->question;
    double free_y = plot->up == FORE_QUANTITY_HOT_HIT_RATE ? BOTTOM - 22 : TOP + 14;

    draw_cost_mark(plot, question->budget, "budget", free_y);
    draw_cost_mark(plot, fore_all_hot_cost(&question->conditions), "all on SSD", free_y + 16);

    if (plot->up == FORE_QUANTITY_HOT_HIT_RATE && question->hot_hit_rate <= plot->topmost)
        fore_buffer_print(
            plot->page,
            "<path class=\"mark\" d=\"M%g %.1fH%g\"/><text x=\"%g\" y=\"%.1f\">goal</text>\n", LEFT,
            y_of(plot, question->hot_hit_rate), RIGHT, LEFT + 5,
            y_of(plot, question->hot_hit_rate) + 14);
}

/* Start with one of all zeros. False after the last. */
static bool next_series(const struct fore_advice *advice, struct series *series)
{
    const struct fore_trial *end = advice->trials + advice->trial_count;

    series->lines_before += series->count > 1;
    series->trials = series->trials != NULL ? series->trials + series->count : advice->trials;
    series->count = 0;

    while (series->trials + series->count < end &&
           fore_trials_are_kin(series->trials, series->trials + series->count))
        series->count++;
    return series->count > 0;
}

static void print_class(const struct series *series, struct fore_buffer *page)
{
    if (series->count > 1)
        fore_buffer_print(page, " class=\"series-%zu%s\"", series->lines_before % FORE_PLOT_COLOURS,
                          series->trials->warm_bytes > 0 ? " warm" : "");
    else
        fore_buffer_print(page, " class=\"single\"");
}

static void print_name(const struct fore_advice *advice, const struct fore_trial *trial,
                       struct fore_buffer *page)
{
    struct fore_advice_row row = fore_advice_row_of(advice, trial);

    fore_buffer_print(page, "%s %s", row.cells[0].text, row.cells[1].text);
    if (trial->warm_bytes > 0)
        fore_buffer_print(page, ", %s warm", fore_size_format(trial->warm_bytes).text);
}

static void draw_point(const struct plot *plot, const struct fore_trial *trial, const char *looks)
{
    fore_buffer_print(plot->page, "<circle cx=\"%.1f\" cy=\"%.1f\" %s><title>",
                      x_of(plot, value_of(trial, plot->across)),
                      y_of(plot, value_of(trial, plot->up)), looks);
    print_name(plot->advice, trial, plot->page);
    fore_buffer_print(plot->page, ", %s hot: %s, for %s a month</title></circle>\n",
                      fore_size_format(trial->hot_bytes).text,
                      label_of(value_of(trial, plot->up), plot->up).text,
                      fore_money_format(trial->monthly_cost).text);
}

static void draw_series(const struct plot *plot, const struct series *series)
{
    fore_buffer_print(plot->page, "<g");
    print_class(series, plot->page);
    fore_buffer_print(plot->page, "><polyline points=\"");

    for (size_t i = 0; i < series->count; i++)
        fore_buffer_print(plot->page, "%.1f,%.1f ",
                          x_of(plot, value_of(&series->trials[i], plot->across)),
                          y_of(plot, value_of(&series->trials[i], plot->up)));
    fore_buffer_print(plot->page, "\"/>\n");

    for (size_t i = 0; i < series->count; i++)
        draw_point(plot, &series->trials[i], "r=\"3\"");
    fore_buffer_print(plot->page, "</g>\n");
}

void fore_plot_draw(const struct fore_advice *advice, const char *title, enum fore_quantity across,
                    enum fore_quantity up, struct fore_buffer *page)
{
    struct plot plot = {.advice = advice, .page = page, .across = across, .up = up};

    fit_scales(&plot);
    fore_buffer_print(page,
                      "<figure class=\"card\"><h2>%s <small>simulated</small></h2>\n"
                      "<svg viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"%s\">\n",
                      title, WIDTH, HEIGHT, title);
    draw_axes(&plot);
    draw_marks(&plot);

    for (struct series series = {0}; next_series(advice, &series);)
        draw_series(&plot, &series);

    if (advice->best != NULL)
        draw_point(&plot, advice->best, "r=\"8\" class=\"best\"");
    fore_buffer_print(page, "</svg></figure>\n");
}

void fore_plot_draw_legend(const struct fore_advice *advice, struct fore_buffer *page)
{
    bool has_singles = false;

    fore_buffer_print(page, "<ul class=\"legend\">\n");

    for (struct series series = {0}; next_series(advice, &series);) {
        has_singles |= series.count == 1;
        if (series.count == 1)
            continue;

        fore_buffer_print(page, "<li");
        print_class(&series, page);
        fore_buffer_print(page, ">");
        print_name(advice, series.trials, page);
        fore_buffer_print(page, "</li>\n");
    }

    fore_buffer_print(page, "%s%s</ul>\n",
                      has_singles ? "<li class=\"single\">tried at one size</li>\n" : "",
                      advice->best != NULL ? "<li class=\"best\">the best</li>\n" : "");
}
