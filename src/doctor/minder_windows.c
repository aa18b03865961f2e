/* Writes the windows that a VAE sees, so that fitting and judging share one preparation. */

#include <jansson.h>

#include "doctor/minder.h"
#include "doctor/minder_distance.h"
#include "doctor/minder_meaning.h"
#include "format/text.h"

#define VERSION 1

/* Returns false if memory runs out. */
static bool write_name(const char *key, const char *name, FILE *stream)
{
    struct fore_buffer mended = {0};

    fore_text_append_mended(&mended, fore_view_of_text(name));

    json_t *string = mended.failed ? NULL : json_string(fore_buffer_text(&mended));
    bool is_made = string != NULL;

    fprintf(stream, "\"%s\": ", key);

    if (is_made)
        json_dumpf(string, stream, JSON_ENCODE_ANY);

    fputs(", ", stream);
    json_decref(string);
    fore_buffer_fini(&mended);
    return is_made;
}

static void write_values(const char *key, const float *values, FILE *stream)
{
    fprintf(stream, ", \"%s\": [", key);

    for (size_t i = 0; i < FORE_VAE_WINDOW; i++)
        fprintf(stream, "%s%.4f", i == 0 ? "" : ", ", (double)values[i]);

    fputc(']', stream);
}

static void write_windows(const struct fore_distances *distances, size_t row,
                          const struct fore_vae *vae, FILE *stream)
{
    const struct fore_panel *panel = distances->panel;
    const char *separator = "";

    for (size_t first = 0; first < panel->cell_count; first += FORE_VAE_WINDOW) {
        float window[FORE_VAE_WINDOW];
        float denoised[FORE_VAE_WINDOW];

        if (fore_distances_window(distances, row, first, window) < FORE_VAE_WINDOW)
            continue;

        double score = distances->scores[row * panel->cell_count + first + FORE_VAE_WINDOW / 2];

        fprintf(stream, "%s{\"start\": %.3f, \"end\": %.3f, \"score\": %.4g", separator,
                fore_panel_seconds(panel, first),
                fore_panel_seconds(panel, first + FORE_VAE_WINDOW - 1), isnan(score) ? 0 : score);
        write_values("values", window, stream);

        if (vae != NULL) {
            fore_vae_denoise(vae, window, denoised);
            write_values("denoised", denoised, stream);
        }

        fputc('}', stream);
        separator = ", ";
    }
}

static enum fore_status write_comparison(const struct fore_fleet *fleet,
                                         const struct fore_comparison *comparison,
                                         const struct fore_minder_options *options, FILE *stream,
                                         struct fore_error *error)
{
    const struct fore_vae *vae = fore_machine_model_vae(options->model, comparison->metric);
    struct fore_distances distances = {0};
    struct fore_panel panel;
    enum fore_status status =
        fore_panel_init(&panel, fleet, comparison, options->continuity_seconds, error);

    if (status == FORE_OK)
        status =
            fore_distances_init(&distances, &panel, FORE_ASPECT_LEVEL,
                                fore_meaning_of(comparison->metric)->least_difference, vae, error);

    for (size_t row = 0; status == FORE_OK && row < panel.row_count; row++) {
        fputc('{', stream);

        if (!write_name("metric", comparison->metric, stream) ||
            !write_name("machine", fleet->machines[panel.rows[row].machine].name, stream) ||
            !write_name("part", comparison->part, stream))
            status = fore_fail_memory(error);

        fputs("\"windows\": [", stream);
        write_windows(&distances, row, vae, stream);
        fputs("]}\n", stream);
    }

    fore_distances_fini(&distances);
    fore_panel_fini(&panel);
    return status;
}

enum fore_status fore_minder_write_windows(const struct fore_metrics *metrics,
                                           const struct fore_minder_options *options, FILE *stream,
                                           struct fore_error *error)
{
    struct fore_fleet fleet;
    enum fore_status status = fore_fleet_init(&fleet, metrics, error);
    size_t count = FORE_ITEM_COUNT(fleet.comparisons, struct fore_comparison);

    fprintf(stream, "{\"format\": \"forefeed-windows\", \"version\": %d}\n", VERSION);

    for (size_t i = 0; status == FORE_OK && i < count; i++)
        status = write_comparison(&fleet, &FORE_ITEMS(fleet.comparisons, struct fore_comparison)[i],
                                  options, stream, error);

    fore_fleet_fini(&fleet);
    return status;
}
