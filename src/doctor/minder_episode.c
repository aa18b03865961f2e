/* Windows say whether a machine stands out, and cells say for how long: a blip shows in every
 * window that touches it, and would otherwise seem a window longer than it was. */

#include "doctor/minder_episode.h"

#include "base/numbers.h"
#include "model/robust.h"

/* A run of windows lasts while their scores stay above a bar. Bars rise by this factor, so that a
 * fault is also found on top of a smaller difference. */
#define FIRST_BAR 1.3
#define BAR_FACTOR 3.0
#define BARS_MAX 6

/* Of the cells that the rule asks for, this share must each be apart. */
#define APART_SHARE 0.875

/* The strengths that make an episode. Healthy machines have bursts of movement, and a difference
 * that was always there has no better time to be compared with. */
#define LEVEL_STRENGTH 2.4
#define UNREST_STRENGTH 8.5
#define THROUGHOUT_STRENGTH 6.0

/* Noise alone does not move a mean by so many standard errors, however few its readings. */
#define STANDARD_ERRORS_MIN 6.0

/* Keeps peers with no noise at all from making any score strong. */
#define TAIL_MIN 0.5

/* Chance has more tries in a larger record, so each tenfold adds this share to what is asked. */
#define ORDINARY_TRIALS 3e4
#define CAUTION_PER_TENFOLD 0.3

/* Where healthy machines wander slowly, as temperatures do, that a difference lasts says little. */
#define CAUTION_PER_PERSISTENCE 2.5

/* One row, seen so that the direction in question is up. */
struct track {
    const struct fore_distances *distances;
    const double *residuals;
    const double *scores;
    double sign;
    double tail;
    double caution;
    double readings_per_cell; /* at most 1 */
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

static double median_over(const struct track *track, const double *cells, struct stretch stretch)
{
    for (size_t cell = stretch.first; cell < stretch.end; cell++)
        track->scratch[cell - stretch.first] = track->sign * cells[cell];

    return fore_median(track->scratch, length_of(stretch));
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

/* Copies the cells outside the run to the scratch, and returns how many they are. */
static size_t gather_outside(const struct track *track, const double *cells, struct stretch run)
{
    size_t count = 0;

    for (size_t cell = 0; cell < track->distances->panel->cell_count; cell++) {
        if (cell < run.first || cell >= run.end)
            track->scratch[count++] = track->sign * cells[cell];
    }
    return count;
}

static double median_outside(const struct track *track, const double *cells, struct stretch run)
{
    return fore_median(track->scratch, gather_outside(track, cells, run));
}

/* The machine's median score outside the run, unless it is mostly at fault there too. */
static double usual_score(const struct track *track, struct stretch run)
{
    size_t count = gather_outside(track, track->scores, run);
    double quartile = fore_quantile(track->scratch, count, 0.25);

    return fmax(fmin(fore_median(track->scratch, count), quartile + 1), 0);
}

/* The strength that each point of score has, over what is asked: more in a longer run, up to four
 * windows, and less among wilder peers. */
static double worth_of_score(const struct track *track, size_t apart)
{
    double windows = (double)apart / (double)track->distances->panel->window_cells;
    bool is_level = track->distances->aspect == FORE_ASPECT_LEVEL;

    return sqrt(fmin(windows, 4) / 2) / track->tail / track->caution /
           (is_level ? LEVEL_STRENGTH : UNREST_STRENGTH);
}

/* A run that is picked for being high flatters its scores, the more so the fewer its readings. */
static bool could_be_noise(const struct track *track, struct stretch run, double distance)
{
    double offset = fmin(fmax(median_outside(track, track->residuals, run), 0), distance / 2);
    double readings = (double)length_of(run) * track->readings_per_cell;

    return track->distances->aspect == FORE_ASPECT_LEVEL &&
           (distance - offset) * sqrt(readings) < STANDARD_ERRORS_MIN * track->distances->noise;
}

static bool have_peers_moved(const struct track *track, struct stretch run, double distance)
{
    const double *centres = track->distances->centres;
    double earlier = median_over(track, centres, (struct stretch){0, run.first});

    return track->distances->aspect == FORE_ASPECT_LEVEL &&
           fabs(median_over(track, centres, run) + distance - earlier) < distance / 4;
}

static enum fore_departure departure_of(const struct track *track)
{
    if (track->distances->aspect == FORE_ASPECT_UNREST)
        return FORE_DEPARTURE_UNSTEADY;

    return track->sign > 0 ? FORE_DEPARTURE_HIGH : FORE_DEPARTURE_LOW;
}

static struct fore_episode judge(const struct track *track, struct stretch run)
{
    static const struct fore_episode none = {0};
    const struct fore_distances *distances = track->distances;

    if (length_of(run) < track->lasting_cells)
        return none;

    size_t apart = trim(track, mean_residual(track, run) / 2, &run);

    if (apart == 0 || length_of(run) < track->lasting_cells ||
        (double)apart < APART_SHARE * (double)track->lasting_cells)
        return none;

    double distance = mean_residual(track, run);
    double worth = worth_of_score(track, apart);

    /* The part of the mean that a few spikes make does not count. */
    double score = median_over(track, track->scores, run) *
                   fmin(median_over(track, track->residuals, run) / distance, 1);

    if (!(score * worth >= 1 && distance >= fabs(median_over(track, distances->leasts, run))))
        return none;

    struct stretch before = {0, run.first};
    struct stretch after = {run.end, distances->panel->cell_count};
    bool is_new = comes_near(track, before, distance) || comes_near(track, after, distance);
    double strength = is_new ? (score - usual_score(track, run)) * worth
                             : score * worth * LEVEL_STRENGTH / THROUGHOUT_STRENGTH;

    if (strength < 1 || could_be_noise(track, run, distance))
        return none;

    double peers_value = track->sign * median_over(track, distances->centres, run);

    return (struct fore_episode){
        .departure = departure_of(track),
        .start_seconds = fore_panel_seconds(distances->panel, run.first),
        .seconds = (double)length_of(run) * distances->panel->step_seconds,
        .is_going_on = reaches_end(track, run),
        .is_throughout = !is_new,
        .have_peers_moved = is_new && have_peers_moved(track, run, distance),
        .strength = strength,
        .value = peers_value + track->sign * distance,
        .peers_value = peers_value,
    };
}

static bool outweighs(const struct fore_episode *episode, const struct fore_episode *other)
{
    if (episode->departure == FORE_DEPARTURE_NONE || other->departure == FORE_DEPARTURE_NONE)
        return episode->departure != FORE_DEPARTURE_NONE;

    if (episode->is_throughout != other->is_throughout)
        return other->is_throughout;

    return fore_episode_weight(episode) > fore_episode_weight(other);
}

/* Returns whether a higher bar could find another run. */
static bool search_above(const struct track *track, double bar, bool is_live,
                         struct fore_episode *best)
{
    size_t count = track->distances->panel->cell_count;
    bool has_long_run = false;

    for (size_t first = 0; first < count; first++) {
        struct stretch run = {first, first};

        while (run.end < count && track->sign * track->scores[run.end] >= bar)
            run.end++;

        if (run.end == first)
            continue;

        struct fore_episode episode = judge(track, run);

        if ((episode.is_going_on || !is_live) && outweighs(&episode, best))
            *best = episode;

        has_long_run |= length_of(run) >= track->lasting_cells;
        first = run.end;
    }
    return has_long_run;
}

static void search(const struct track *track, bool is_live, struct fore_episode *best)
{
    double bar = FIRST_BAR;

    for (size_t i = 0; i < BARS_MAX && search_above(track, bar, is_live, best); i++)
        bar *= BAR_FACTOR;
}

double fore_episode_caution(double cell_count)
{
    return 1 + CAUTION_PER_TENFOLD * fmax(log10(cell_count / ORDINARY_TRIALS), 0);
}

static double caution_of(const struct fore_distances *distances,
                         const struct fore_episode_rule *rule)
{
    const struct fore_panel *panel = distances->panel;
    double trials = (double)rule->comparison_count * (double)(panel->row_count * panel->cell_count);

    return fore_episode_caution(trials) * (1 + CAUTION_PER_PERSISTENCE * distances->persistence);
}

struct fore_episode fore_episode_find(const struct fore_distances *distances, size_t row,
                                      const struct fore_episode_rule *rule, double *scratch)
{
    const struct fore_panel *panel = distances->panel;
    struct fore_episode best = {0};
    struct track track = {
        .distances = distances,
        .residuals = &distances->residuals[row * panel->cell_count],
        .scores = &distances->scores[row * panel->cell_count],
        .sign = 1,
        .tail = hypot(distances->tails[row], TAIL_MIN),
        .caution = caution_of(distances, rule),
        .readings_per_cell = fmin(panel->step_seconds / panel->rows[row].interval_seconds, 1),
        .lasting_cells = fore_panel_lasting_cells(panel, row),
        .scratch = scratch,
    };

    if (distances->aspect == FORE_ASPECT_LEVEL) {
        search(&track, rule->is_live, &best);
        track.sign = -1;
        search(&track, rule->is_live, &best);
        return best;
    }

    if (fore_panel_is_read_alike(panel, row))
        search(&track, rule->is_live, &best);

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
                .strength = 1,
            };
        }
    }
    return latest;
}
