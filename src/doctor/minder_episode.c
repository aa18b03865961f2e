/* Windows say whether a machine stands out, and cells say for how long: a blip shows in every
 * window that touches it, and would otherwise seem a window longer than it was. */

#include "doctor/minder_episode.h"

#include "base/numbers.h"
#include "model/robust.h"

/* A run of windows goes on while their scores stay above this, so one dip does not end it. */
#define SCORE_HELD (FORE_SCORE_APART / 2)

/* Of the cells that the rule asks for, this share must each be apart. */
#define APART_SHARE 0.75

/* One row, seen so that the direction in question is up. */
struct track {
    const struct fore_distances *distances;
    const double *residuals;
    const double *scores;
    double sign;
    size_t lasting_cells;
    double *scratch;
};

struct stretch {
    size_t first;
    size_t end;
};

static size_t length_of(struct stretch stretch)
{
    return stretch.end - stretch.first;
}

static double quantile_over(const struct track *track, const double *cells, struct stretch stretch,
                            double share)
{
    for (size_t cell = stretch.first; cell < stretch.end; cell++)
        track->scratch[cell - stretch.first] = track->sign * cells[cell];

    return fore_quantile(track->scratch, length_of(stretch), share);
}

static double median_over(const struct track *track, const double *cells, struct stretch stretch)
{
    return quantile_over(track, cells, stretch, 0.5);
}

/* Narrows the run to its first and last cell beyond the bar. Returns how many are. */
static size_t trim(const struct track *track, double bar, struct stretch *run)
{
    struct stretch whole = *run;
    size_t apart = 0;

    for (size_t cell = whole.first; cell < whole.end; cell++) {
        if (!(track->sign * track->residuals[cell] > bar))
            continue;

        if (apart++ == 0)
            run->first = cell;

        run->end = cell + 1;
    }
    return apart;
}

static double mean_residual(const struct track *track, struct stretch stretch)
{
    return track->sign * fore_mean(&track->residuals[stretch.first], length_of(stretch));
}

/* Whether it was less than half as far from its peers for two windows on end, or for one if the
 * stretch has no more. */
static bool comes_near(const struct track *track, struct stretch stretch, double distance)
{
    size_t window = track->distances->panel->window_cells;
    size_t length = fore_clamp(length_of(stretch), window, 2 * window);

    for (size_t first = stretch.first; first + length <= stretch.end; first++) {
        if (mean_residual(track, (struct stretch){first, first + length}) < distance / 2)
            return true;
    }
    return false;
}

/* Whether no window after the run could be judged, but for the few that the record's end cuts. */
static bool reaches_end(const struct track *track, struct stretch run)
{
    const struct fore_panel *panel = track->distances->panel;
    size_t end = panel->cell_count;

    while (end > run.end && isnan(track->distances->centres[end - 1]))
        end--;

    return end - run.end <= fore_max(panel->window_cells / 2, track->lasting_cells / 4);
}

static struct fore_episode judge(const struct track *track, struct stretch run)
{
    const struct fore_distances *distances = track->distances;
    struct fore_episode episode = {0};
    bool has_rule = track->lasting_cells > 0;

    if (length_of(run) < track->lasting_cells)
        return episode;

    size_t apart = trim(track, mean_residual(track, run) / 2, &run);

    if (apart == 0 || length_of(run) < track->lasting_cells ||
        (double)apart < APART_SHARE * (double)track->lasting_cells)
        return episode;

    /* A fault that grows is far enough apart only in its later windows. */
    double share = has_rule ? 1 - (double)track->lasting_cells / 2 / (double)length_of(run) : 1;

    if (!(quantile_over(track, track->scores, run, share) >= FORE_SCORE_APART))
        return episode;

    double distance = mean_residual(track, run);
    struct stretch before = {0, run.first};
    struct stretch after = {run.end, distances->panel->cell_count};

    if (distances->aspect == FORE_ASPECT_UNREST)
        episode.departure = FORE_DEPARTURE_UNSTEADY;
    else
        episode.departure = track->sign > 0 ? FORE_DEPARTURE_HIGH : FORE_DEPARTURE_LOW;

    episode.start_seconds = fore_panel_seconds(distances->panel, run.first);
    episode.seconds = (double)length_of(run) * distances->panel->step_seconds;
    episode.is_going_on = reaches_end(track, run);
    episode.score = fabs(median_over(track, track->scores, run));
    episode.peers_value = track->sign * median_over(track, distances->centres, run);
    episode.value = episode.peers_value + track->sign * distance;
    episode.is_throughout =
        !comes_near(track, before, distance) && !comes_near(track, after, distance);
    return episode;
}

static bool outweighs(const struct fore_episode *episode, const struct fore_episode *other)
{
    if (episode->departure == FORE_DEPARTURE_NONE || other->departure == FORE_DEPARTURE_NONE)
        return episode->departure != FORE_DEPARTURE_NONE;

    if (episode->is_throughout != other->is_throughout)
        return other->is_throughout;

    return fore_episode_weight(episode) > fore_episode_weight(other);
}

static void search(const struct track *track, bool is_live, struct fore_episode *best)
{
    size_t count = track->distances->panel->cell_count;

    for (size_t first = 0; first < count; first++) {
        struct stretch run = {first, first};

        while (run.end < count && track->sign * track->scores[run.end] >= SCORE_HELD)
            run.end++;

        if (run.end == first)
            continue;

        struct fore_episode episode = judge(track, run);

        if ((episode.is_going_on || !is_live) && outweighs(&episode, best))
            *best = episode;

        first = run.end;
    }
}

struct fore_episode fore_episode_find(const struct fore_distances *distances, size_t row,
                                      bool is_live, double *scratch)
{
    const struct fore_panel *panel = distances->panel;
    struct fore_episode best = {0};
    struct track track = {
        .distances = distances,
        .residuals = &distances->residuals[row * panel->cell_count],
        .scores = &distances->scores[row * panel->cell_count],
        .sign = 1,
        .lasting_cells = fore_panel_lasting_cells(panel, row),
        .scratch = scratch,
    };

    if (distances->aspect == FORE_ASPECT_LEVEL) {
        search(&track, is_live, &best);
        track.sign = -1;
        search(&track, is_live, &best);
        return best;
    }

    /* Movement between readings depends on how far apart they are. */
    if (fabs(log2(panel->rows[row].interval_seconds / panel->interval_seconds)) < 0.5)
        search(&track, is_live, &best);

    return best;
}

struct fore_episode fore_episode_find_silence(const struct fore_panel *panel, size_t row,
                                              const size_t *present)
{
    const double *values = &panel->values[row * panel->cell_count];
    size_t needed = fore_max(fore_panel_lasting_cells(panel, row), 2 * panel->window_cells);
    struct fore_episode latest = {0};
    size_t first = SIZE_MAX; /* of the present gap; a machine that joins late has had none */
    size_t missed = 0;

    for (size_t cell = 0; cell < panel->cell_count; cell++) {
        if (!isnan(values[cell])) {
            latest.is_going_on = false;
            first = cell + 1;
            missed = 0;
        } else if (first != SIZE_MAX && 2 * present[cell] > panel->row_count &&
                   ++missed >= needed) {
            latest = (struct fore_episode){
                .departure = FORE_DEPARTURE_SILENT,
                .start_seconds = fore_panel_seconds(panel, first),
                .seconds = (double)(cell + 1 - first) * panel->step_seconds,
                .is_going_on = true,
                .score = FORE_SCORE_APART,
            };
        }
    }
    return latest;
}
