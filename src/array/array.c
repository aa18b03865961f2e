/* Opens and closes an array, and describes it. */

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "array/gpu.h"
#include "array/marks.h"
#include "array/service.h"
#include "array/storage.h"
#include "array/write.h"
#include "base/clock.h"
#include "base/cpu.h"
#include "base/options.h"
#include "base/parallel.h"

#define DEFAULT_CACHE_BYTES UINT64_C(1000000000)
#define DEFAULT_GPU_SHARE 4

/* Disks move about this much in the time that one more read costs them. */
#define DEFAULT_MERGE_GAP_BYTES (16 * FORE_KIB)

/* Part of the name, so that releases with other layouts never share memory. */
#define HOST_LAYOUT 1
#define HOST_HEAD_BYTES 4096

_Static_assert(sizeof(struct fore_host_head) <= HOST_HEAD_BYTES, "the table follows the head");

static const enum fore_counter store_counters[] = {
    FORE_COUNTER_ORIGIN_BYTES, FORE_COUNTER_ORIGIN_REQUESTS, FORE_COUNTER_NODE_BYTES,
    FORE_COUNTER_CACHE_BYTES,  FORE_COUNTER_RETRIES,
};

static enum fore_status configure(struct fore_array *array, struct fore_array_options *options,
                                  struct fore_error *error)
{
    struct fore_settings *settings = &array->settings;
    enum fore_status status = fore_settings_load(settings, error);

    if (status == FORE_OK)
        status = fore_settings_set_cache_dir(settings, options->cache_dir, error);
    if (status == FORE_OK)
        status = fore_settings_set_nodes(settings, options->nodes, error);

    if (options->disk_cache_bytes != 0)
        settings->cache_size_bytes =
            options->disk_cache_bytes == FORE_ARRAY_NO_BYTES ? 0 : options->disk_cache_bytes;
    if (options->cache_bytes == 0)
        options->cache_bytes = DEFAULT_CACHE_BYTES;

    array->threads = (unsigned)fore_min(options->threads != 0 ? options->threads : fore_cpu_count(),
                                        FORE_PARALLEL_THREADS_MAX);
    array->merge_gap_bytes =
        options->merge_gap_bytes != 0 ? options->merge_gap_bytes : DEFAULT_MERGE_GAP_BYTES;

    if (status == FORE_OK && options->on_gpu)
        status = fore_cuda_open(options->gpu, &array->cuda, error);
    return status;
}

static struct fore_array_budget divide(const struct fore_array *array, uint64_t cache_bytes)
{
    struct fore_array_needs needs = {
        .row_count = array->files.form.shape[0],
        .row_bytes = array->files.form.row_bytes,
        .cache_bytes = cache_bytes,
        .is_on_gpu = array->cuda != NULL,
        .is_remote = array->files.remote_count > 0,
    };

    return fore_array_budget_divide(&needs);
}

static enum fore_status survey(struct fore_array *array, const struct fore_array_options *options,
                               struct fore_error *error)
{
    struct fore_array_files *files = &array->files;
    struct fore_cache_options cache_options = {
        .settings = &array->settings,
        .memory_bytes = divide(array, options->cache_bytes).remote_bytes,
        .counters = &array->store_counters,
    };
    enum fore_status status =
        files->remote_count > 0 ? fore_cache_open(&cache_options, &array->cache, error) : FORE_OK;

    if (status == FORE_OK)
        status = fore_array_files_survey(
            files, options, array->cache != NULL ? fore_cache_stores(array->cache) : NULL, error);
    if (status != FORE_OK)
        return status;

    array->budget = divide(array, options->cache_bytes);
    array->shown = fore_url_show(files->items[0].url);

    if (array->budget.has_lines && array->budget.line_count >= FORE_LINES_MAX)
        return fore_fail(error, FORE_UNSUPPORTED, "%s has too many rows: the limit is 2^40",
                         array->shown.text);

    for (size_t i = 0; status == FORE_OK && i < files->count; i++) {
        if (files->items[i].is_local)
            status = fore_storage_attach(&files->items[i], error);
    }

    if (status == FORE_OK && options->writable)
        status = fore_writer_enlist(array, error);
    return status == FORE_OK && array->cache != NULL ? fore_remote_prepare(array, error) : status;
}

/* Equal for processes that may share cached rows. A local file keeps it when it is written to. */
static enum fore_status identify(struct fore_array *array, struct fore_error *error)
{
    const struct fore_array_files *files = &array->files;
    struct fore_buffer text = {0};
    enum fore_status status = FORE_OK;

    fore_buffer_print(&text, "%s %" PRIu64, files->form.type, files->form.row_bytes);

    for (size_t i = 0; status == FORE_OK && i < files->count; i++) {
        const struct fore_array_file *file = &files->items[i];

        fore_buffer_print(&text, "\n%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " ", file->offset,
                          file->length, file->device, file->inode);
        if (file->is_local)
            continue;

        status = fore_stores_identify(fore_cache_stores(array->cache), file->url, &text, error);
        fore_buffer_print(&text, " %s", file->info.version);
    }

    array->identity = fore_digest_of(fore_buffer_text(&text), text.length);
    status = status == FORE_OK && text.failed ? fore_fail_memory(error) : status;

    fore_buffer_fini(&text);
    return status;
}

static void prepare_host(void *context, void *memory)
{
    struct fore_array *array = context;

    ((struct fore_host_head *)memory)->followed = fore_changes_count(&array->changes);
}

static enum fore_status share(struct fore_array *array, struct fore_error *error)
{
    const struct fore_array_budget *budget = &array->budget;
    enum fore_status status = identify(array, error);
    struct fore_digest identity = array->identity;
    uint64_t here_and_now[] = {fore_wall_ns(), (uint64_t)gettid()};

    if (array->lacks_versions)
        identity = fore_digest_extend(identity, here_and_now, sizeof here_and_now);

    fore_commons_hall_init(&array->hall, &array->settings);

    if (status == FORE_OK)
        status = fore_changes_init(&array->changes, &array->hall, &array->files, identity, error);
    if (status != FORE_OK)
        return status;

    uint64_t layout[] = {HOST_LAYOUT, budget->set_count, budget->stride_bytes};
    struct fore_commons_spec spec = {
        .name = fore_digest_extend(fore_changes_name(&array->changes), layout, sizeof layout),
        .size_bytes = HOST_HEAD_BYTES + fore_table_bytes(budget->set_count, budget->stride_bytes),
        .prepare = prepare_host,
        .context = array,
    };

    if ((status = fore_commons_join(&array->hall, &spec, &array->host_memory, error)) != FORE_OK)
        return fore_error_wrap(error, status, "cache_size");

    /* Lines take memory as they fill, unless a GPU is about to pin them all. */
    fore_commons_consolidate(&array->host_memory, array->cuda != NULL
                                                      ? spec.size_bytes
                                                      : fore_table_head_bytes(budget->set_count));

    array->host_head = array->host_memory.memory;
    array->host = fore_table_lay_out((uint8_t *)array->host_head + HOST_HEAD_BYTES,
                                     budget->set_count, budget->stride_bytes);
    return FORE_OK;
}

static enum fore_status make_front(struct fore_array *array,
                                   const struct fore_array_options *options,
                                   struct fore_error *error)
{
    uint64_t room_bytes = options->gpu_cache_bytes;
    uint64_t stride_bytes = array->budget.stride_bytes;

    array->front_followed = fore_changes_count(&array->changes);

    if (array->cuda == NULL) {
        uint64_t set_count = fore_array_sets_within(&array->budget, room_bytes);

        if ((array->front_memory = calloc(1, fore_table_bytes(set_count, stride_bytes))) == NULL)
            return fore_fail_memory(error);

        array->front = fore_table_lay_out(array->front_memory, set_count, stride_bytes);
        return FORE_OK;
    }

    if (room_bytes == 0) {
        enum fore_status status = fore_cuda_free_bytes(array->cuda, &room_bytes, error);

        if (status != FORE_OK)
            return status;
        room_bytes = fore_min(room_bytes / DEFAULT_GPU_SHARE, options->cache_bytes);
    }
    return fore_gpu_init(array, room_bytes, error);
}

static uint64_t rows_in(const struct fore_array *array, const struct fore_table *table)
{
    return fore_min(table->set_count * FORE_WAYS << array->budget.line_shift,
                    array->files.form.shape[0]);
}

static void describe(struct fore_array *array)
{
    const struct fore_array_form *form = &array->files.form;

    array->info = (struct fore_array_info){
        .url = array->shown.text,
        .type = form->type,
        .dimension_count = form->dimension_count,
        .item_bytes = form->item_bytes,
        .row_bytes = form->row_bytes,
        .host_cache_rows = rows_in(array, &array->host),
        .gpu_cache_rows = rows_in(array, &array->front),
        .ring_slots = array->budget.ring_slots,
    };
    memcpy(array->info.shape, form->shape, sizeof form->shape);
}

enum fore_status fore_array_open(const char *const *urls, size_t url_count,
                                 const struct fore_array_options *given, struct fore_array **array,
                                 struct fore_error *error)
{
    struct fore_array *opened = calloc(1, sizeof *opened);
    struct fore_array_options options;

    *array = NULL;
    if (opened == NULL)
        return fore_fail_memory(error);

    opened->hall.locks = -1;
    pthread_mutex_init(&opened->service_lock, NULL);
    enum fore_status status = fore_options_copy(&options, sizeof options, given, error);

    if (status == FORE_OK)
        status = configure(opened, &options, error);
    if (status == FORE_OK)
        status = fore_array_files_name(&opened->files, urls, url_count, &opened->settings, error);
    if (status == FORE_OK)
        status = survey(opened, &options, error);
    if (status == FORE_OK)
        status = share(opened, error);
    if (status == FORE_OK)
        status = make_front(opened, &options, error);

    if (status != FORE_OK) {
        fore_array_close(opened);
        return fore_error_wrap(error, status, "opening an array");
    }

    fore_workspace_init(&opened->for_callers, opened->budget.workspace, options.on_gpu);
    fore_workspace_init(&opened->for_windows, opened->budget.workspace, options.on_gpu);
    describe(opened);

    *array = opened;
    return FORE_OK;
}

void fore_array_close(struct fore_array *array)
{
    if (array == NULL)
        return;

    fore_service_fini(array);
    fore_workspace_fini(array, &array->for_windows);
    fore_workspace_fini(array, &array->for_callers);

    if (array->cuda != NULL)
        fore_gpu_fini(array);
    else
        free(array->front_memory);

    fore_commons_leave(&array->host_memory);
    fore_changes_fini(&array->changes);
    fore_commons_hall_fini(&array->hall);
    fore_cache_close(array->cache);
    fore_array_files_fini(&array->files);

    pthread_mutex_destroy(&array->service_lock);
    free(array);
}

const struct fore_array_info *fore_array_describe(const struct fore_array *array)
{
    return &array->info;
}

struct fore_array_marks fore_array_marks(const struct fore_array *array)
{
    return (struct fore_array_marks){
        .log = fore_changes_name(&array->changes).low,
        .content = array->identity.low ^ fore_changes_versions(&array->changes).low,
    };
}

bool fore_array_counter(const struct fore_array *array, size_t number, const char **name,
                        double *value)
{
    static const char *const names[] = {
#define NAME(constant, word) #word,
        FORE_ARRAY_COUNTERS(NAME)};

    if (number < FORE_ARRAY_COUNTER_COUNT) {
        uint64_t count = array->counters[number];

        *name = names[number];
        *value = number == FORE_ARRAY_WAIT_NS ? fore_seconds(count) : (double)count;
        return true;
    }

    number -= FORE_ARRAY_COUNTER_COUNT;
    if (number >= FORE_COUNT_OF(store_counters))
        return false;

    *name = fore_counter_name(store_counters[number]);
    *value = fore_counter_report(&array->store_counters, store_counters[number]);
    return true;
}

enum fore_status fore_array_refuse_index(const struct fore_array *array, int64_t index,
                                         struct fore_error *error)
{
    return fore_fail(error, FORE_OUT_OF_RANGE,
                     "index %" PRId64 " is out of range for the %" PRIu64 " rows of %s", index,
                     array->info.shape[0], array->info.url);
}

enum fore_status fore_array_check_range(const struct fore_array *array, uint64_t first_row,
                                        uint64_t row_count, struct fore_error *error)
{
    uint64_t total = array->info.shape[0];

    if (first_row <= total && row_count <= total - first_row)
        return FORE_OK;
    return fore_array_refuse_index(array, (int64_t)fore_max(first_row, total), error);
}
