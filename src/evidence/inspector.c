/* Parses the logs of NCCL's Inspector: an object for each operation that has finished, with the
 * members header, metadata, and coll_perf or p2p_perf. */

#include "evidence/inspector.h"

#include "format/json_reader.h"

#define MICROSECOND_SHIFT 3

/* With or without the "coll_" or "p2p_" that the members of a perf object start with. */
static bool is_field(const struct fore_json_reader *reader, const char *field)
{
    struct fore_view name = fore_json_name(reader);
    const uint8_t *mark = memchr(name.data, '_', name.length);
    size_t skipped = mark != NULL ? (size_t)(mark - name.data) + 1 : 0;

    return fore_view_equal((struct fore_view){name.data + skipped, name.length - skipped},
                           fore_view_of_text(field));
}

static uint32_t take_word(struct fore_json_reader *reader, struct fore_job_builder *builder)
{
    return fore_job_builder_word(builder, fore_json_take(reader));
}

static void take_time(struct fore_json_reader *reader, int64_t *time_ns)
{
    if (fore_json_take_number(reader, MICROSECOND_SHIFT, time_ns) && !fore_time_is_sound(*time_ns))
        *time_ns = -1;
}

static void read_identity(struct fore_json_reader *reader, struct fore_job_builder *builder,
                          struct fore_inspection *line)
{
    while (fore_json_next(reader)) {
        if (fore_json_is_named(reader, "id"))
            line->communicator = take_word(reader, builder);
        else if (fore_json_is_named(reader, "comm_name"))
            line->description = take_word(reader, builder);
        else if (fore_json_is_named(reader, "hostname"))
            line->machine = take_word(reader, builder);
        else if (fore_json_is_named(reader, "rank"))
            fore_json_take_number(reader, 0, &line->place);
        else if (fore_json_is_named(reader, "n_ranks"))
            fore_json_take_number(reader, 0, &line->width);
        else if (fore_json_is_named(reader, "pid"))
            fore_json_take_number(reader, 0, &line->pid);
        else if (fore_json_is_named(reader, "dump_timestamp_us"))
            take_time(reader, &line->logged_ns);
    }
}

/* The earliest of its channels. */
static void read_kernel(struct fore_json_reader *reader, struct fore_inspection *line)
{
    while (fore_json_next(reader)) {
        int64_t start_ns = -1;

        if (fore_json_is_named(reader, "kernel_start_ts"))
            take_time(reader, &start_ns);
        if (start_ns > 0 && (line->kernel_ns < 0 || start_ns < line->kernel_ns))
            line->kernel_ns = start_ns;
    }
}

static void read_events(struct fore_json_reader *reader, struct fore_inspection *line)
{
    while (fore_json_next(reader)) {
        if (is_field(reader, "start_ts"))
            take_time(reader, &line->launched_ns);

        if (!fore_json_is_named(reader, "kernel_events") ||
            !fore_json_enter(reader, FORE_JSON_ARRAY))
            continue;

        while (fore_json_next(reader)) {
            if (fore_json_enter(reader, FORE_JSON_OBJECT))
                read_kernel(reader, line);
        }
    }
}

static void read_performance(struct fore_json_reader *reader, struct fore_job_builder *builder,
                             struct fore_inspection *line)
{
    while (fore_json_next(reader)) {
        if (fore_json_is_named(reader, "coll") || fore_json_is_named(reader, "p2p"))
            line->name = take_word(reader, builder);
        else if (is_field(reader, "sn"))
            fore_json_take_number(reader, 0, &line->sequence);
        else if (is_field(reader, "peer"))
            fore_json_take_number(reader, 0, &line->peer);
        else if (is_field(reader, "msg_size_bytes"))
            fore_json_take_number(reader, 0, &line->bytes);
        else if (is_field(reader, "exec_time_us"))
            take_time(reader, &line->length_ns);
        else if (fore_json_is_named(reader, "event_trace_ts") &&
                 fore_json_enter(reader, FORE_JSON_OBJECT))
            read_events(reader, line);
    }

    struct fore_view name = fore_words_view(&builder->words, line->name);

    if (fore_view_equal(name, fore_view_of_text("Send")))
        line->kind = FORE_OPERATION_SEND;
    if (fore_view_equal(name, fore_view_of_text("Recv")))
        line->kind = FORE_OPERATION_RECEIVE;
}

static struct fore_inspection read_line(struct fore_json_reader *reader,
                                        struct fore_job_builder *builder)
{
    struct fore_inspection line = {
        .kind = FORE_OPERATION_COLLECTIVE,
        .pid = -1,
        .place = -1,
        .width = -1,
        .peer = -1,
        .sequence = -1,
        .bytes = -1,
        .length_ns = -1,
        .logged_ns = -1,
        .launched_ns = -1,
        .kernel_ns = -1,
    };

    while (fore_json_next(reader)) {
        bool is_identity =
            fore_json_is_named(reader, "header") || fore_json_is_named(reader, "metadata");

        if (is_identity && fore_json_enter(reader, FORE_JSON_OBJECT))
            read_identity(reader, builder, &line);
        else if (is_field(reader, "perf") && fore_json_enter(reader, FORE_JSON_OBJECT))
            read_performance(reader, builder, &line);
    }
    return line;
}

static bool is_complete(const struct fore_inspection *line)
{
    return line->communicator != FORE_NO_WORD && line->pid >= 0 && line->place >= 0 &&
           line->place < line->width && line->width <= FORE_RANKS_MAX && line->sequence >= 0 &&
           line->length_ns >= 0 && line->logged_ns >= 0;
}

enum fore_status fore_inspections_parse(struct fore_byte_window *window,
                                        struct fore_job_builder *builder,
                                        struct fore_buffer *inspections, struct fore_error *error)
{
    struct fore_json_reader reader;

    fore_json_reader_init(&reader, window, error);

    while (fore_json_next(&reader)) {
        if (!fore_json_enter(&reader, FORE_JSON_OBJECT))
            continue;

        struct fore_inspection line = read_line(&reader, builder);

        /* Newer versions also write lines of other kinds, which name no operation. */
        if (reader.status != FORE_OK || line.name == FORE_NO_WORD)
            continue;

        if (is_complete(&line))
            fore_buffer_append(inspections, &line, sizeof line);
        else
            fore_job_builder_caveat(builder, "Some lines of the Inspector's logs lack their "
                                             "communicator, process or time, and were left out.");
    }

    enum fore_status status = fore_json_reader_fini(&reader);

    return inspections->failed ? fore_fail_memory(error) : status;
}

static bool recognise(struct fore_evidence_file *file, struct fore_view head)
{
    (void)file;

    return fore_head_first(head) == '{' &&
           fore_head_has(head, "\"inspector_output_format_version\"");
}

static enum fore_status read_logs(const struct fore_texts *paths, struct fore_job_builder *builder,
                                  struct fore_error *error)
{
    struct fore_buffer inspections = {0};
    enum fore_status status = FORE_OK;

    for (size_t i = 0; status == FORE_OK && i < paths->count; i++) {
        struct fore_byte_window *window = NULL;
        size_t before = inspections.length;

        status = fore_file_window_open(paths->items[i], &window, error);
        if (status == FORE_OK)
            status = fore_inspections_parse(window, builder, &inspections, error);

        fore_file_window_close(window);
        status = fore_evidence_reader_excuse(status, paths->items[i], inspections.length > before,
                                             builder, error);
    }

    if (status == FORE_OK)
        status = fore_inspections_add(&inspections, builder, error);

    fore_buffer_fini(&inspections);
    return status;
}

const struct fore_evidence_reader fore_inspector_reader = {
    .source = FORE_SOURCE_INSPECTOR,
    .recognise = recognise,
    .read_together = read_logs,
};
