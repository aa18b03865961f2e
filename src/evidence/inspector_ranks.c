/* Makes a job of the Inspector's lines. A line knows only its process and its place in one
 * communicator, so global ranks are the places in the widest communicator. */

#include <stdio.h>
#include <stdlib.h>

#include "evidence/inspector.h"

struct process {
    const char *machine_name;
    uint32_t machine;
    int64_t pid;
    uint32_t number;
    uint32_t rank;
};

struct communicator {
    int64_t width;
    struct fore_buffer members; /* uint32_t processes, and later their ranks */
};

struct census {
    struct fore_job_builder *builder;
    struct fore_inspection *lines;
    size_t line_count;

    struct fore_words process_numbers;
    struct fore_buffer processes;     /* by number, less one */
    struct fore_buffer communicators; /* by word */

    struct fore_words keys;
    struct fore_buffer notes; /* int64_t, by key */
    int64_t spare_note;
};

enum note {
    PLACE_OF_PROCESS, /* plus one */
    PROCESS_AT_PLACE,
    SENDS_LESS_RECEIVES,
    LATEST_START,
};

/* It starts as 0, and stays in place until the next is asked for. */
static int64_t *note_of(struct census *census, enum note note, uint32_t communicator, int64_t a,
                        int64_t b)
{
    int64_t key[] = {note, communicator, a, b};
    uint32_t word = fore_words_add(&census->keys, (struct fore_view){(uint8_t *)key, sizeof key});
    int64_t *found = fore_item_at(&census->notes, word, sizeof *found);

    census->builder->failed |= found == NULL || census->keys.failed;
    return found != NULL ? found : &census->spare_note;
}

static int64_t *balance_of(struct census *census, const struct fore_inspection *line)
{
    bool sends = line->kind == FORE_OPERATION_SEND;

    return note_of(census, SENDS_LESS_RECEIVES, line->communicator,
                   sends ? line->place : line->peer, sends ? line->peer : line->place);
}

static struct process *process_of(const struct census *census, int64_t number)
{
    return &FORE_ITEMS(census->processes, struct process)[number - 1];
}

static struct communicator *communicator_of(const struct census *census, uint32_t word)
{
    return &FORE_ITEMS(census->communicators, struct communicator)[word];
}

static bool identify(struct census *census, struct fore_inspection *line)
{
    int64_t key[] = {line->machine, line->pid};
    uint32_t number =
        fore_words_add(&census->process_numbers, (struct fore_view){(uint8_t *)key, sizeof key});

    if (number == 0 || !fore_item_at(&census->processes, number - 1, sizeof(struct process)) ||
        !fore_item_at(&census->communicators, line->communicator, sizeof(struct communicator)))
        return false;

    const char *name = (const char *)fore_words_view(&census->builder->words, line->machine).data;

    *process_of(census, number) =
        (struct process){name, line->machine, line->pid, number, FORE_NO_RANK};
    line->process = number;
    return true;
}

/* A line that contradicts earlier ones loses its process. */
static void seat(struct census *census, struct fore_inspection *line)
{
    struct communicator *communicator = communicator_of(census, line->communicator);
    int64_t place = *note_of(census, PLACE_OF_PROCESS, line->communicator, line->process, 0);
    int64_t *holder = note_of(census, PROCESS_AT_PLACE, line->communicator, line->place, 0);

    if (communicator->width == 0)
        communicator->width = line->width;

    if (place == 0 && *holder == 0 && communicator->width == line->width) {
        *holder = line->process;
        *note_of(census, PLACE_OF_PROCESS, line->communicator, line->process, 0) = line->place + 1;

        fore_buffer_append(&communicator->members, &line->process, sizeof line->process);
        census->builder->failed |= communicator->members.failed;
    } else if (*holder != line->process) {
        fore_job_builder_caveat(census->builder,
                                "The Inspector's logs have a process with several GPUs, or several "
                                "runs. Only the first of each place in a communicator was read.");
        line->process = 0;
        return;
    }

    if (line->kind != FORE_OPERATION_COLLECTIVE)
        *balance_of(census, line) += line->kind == FORE_OPERATION_SEND ? 1 : -1;
}

static uint32_t widest_of(const struct census *census)
{
    uint32_t widest = 0;

    for (uint32_t word = 1; word < FORE_ITEM_COUNT(census->communicators, struct communicator);
         word++) {
        const struct communicator *best = communicator_of(census, widest);
        const struct communicator *other = communicator_of(census, word);

        if (other->width > best->width ||
            (other->width == best->width && other->members.length > best->members.length))
            widest = word;
    }
    return widest;
}

static int compare_processes(const void *first, const void *second)
{
    const struct process *a = first;
    const struct process *b = second;
    int order = strverscmp(a->machine_name, b->machine_name);

    return order != 0 ? order : fore_compare((uint64_t)a->pid, (uint64_t)b->pid);
}

/* Returns false if memory runs out. */
static bool give_ranks(struct census *census)
{
    uint32_t widest = widest_of(census);
    const struct communicator *world = communicator_of(census, widest);
    size_t count = FORE_ITEM_COUNT(census->processes, struct process);
    bool is_world = 2 * FORE_ITEM_COUNT(world->members, uint32_t) > count;
    uint32_t next = is_world ? (uint32_t)world->width : 0;
    struct process *sorted = malloc(census->processes.length);

    if (sorted == NULL)
        return false;

    memcpy(sorted, census->processes.data, census->processes.length);
    qsort(sorted, count, sizeof *sorted, compare_processes);

    for (size_t i = 0; i < count; i++) {
        struct process *process = process_of(census, sorted[i].number);
        int64_t place = *note_of(census, PLACE_OF_PROCESS, widest, process->number, 0);

        process->rank = is_world && place > 0 ? (uint32_t)place - 1 : next++;
        fore_job_builder_rank(census->builder, process->rank, process->machine);
    }

    if (!is_world || next > world->width)
        fore_job_builder_caveat(
            census->builder,
            "No communicator in the Inspector's logs has every process, so ranks "
            "from %u up are numbered by machine and process id, and may not be the "
            "job's own.",
            is_world ? (uint32_t)world->width : 0);

    fore_job_builder_world_size(census->builder, next);
    free(sorted);
    return true;
}

static void turn_members_to_ranks(struct census *census)
{
    for (uint32_t word = 0; word < FORE_ITEM_COUNT(census->communicators, struct communicator);
         word++) {
        const struct fore_buffer *list = &communicator_of(census, word)->members;
        uint32_t *members = FORE_ITEMS(*list, uint32_t);

        for (size_t i = 0; i < FORE_ITEM_COUNT(*list, uint32_t); i++)
            members[i] = process_of(census, members[i])->rank;
    }
}

/* NCCL numbers each kind of collective by itself, so each is a group here. */
static uint32_t group_of(struct census *census, const struct fore_inspection *line)
{
    struct fore_job_builder *builder = census->builder;
    const struct communicator *communicator = communicator_of(census, line->communicator);
    struct fore_view description = fore_words_view(&builder->words, line->description);
    size_t count = FORE_ITEM_COUNT(communicator->members, uint32_t);
    uint32_t group = line->communicator;
    char text[FORE_WORD_BYTES_MAX];

    if (line->kind == FORE_OPERATION_COLLECTIVE) {
        snprintf(text, sizeof text, "%.*s/%.*s",
                 FORE_VIEW_ARGUMENTS(fore_words_view(&builder->words, line->communicator)),
                 FORE_VIEW_ARGUMENTS(fore_words_view(&builder->words, line->name)));
        group = fore_job_builder_word(builder, fore_view_of_text(text));
    }

    bool is_described = !fore_view_equal(description, fore_view_of_text("unknown"));

    fore_job_builder_group(builder, group, is_described ? line->description : FORE_NO_WORD,
                           FORE_ITEMS(communicator->members, uint32_t),
                           (int64_t)count == communicator->width ? count : 0);
    return group;
}

/* A terse line was written some time after its end, but a communicator's lines are in order. */
static int64_t start_of(struct census *census, const struct fore_inspection *line)
{
    int64_t *latest_ns = note_of(census, LATEST_START, line->communicator, line->process, 0);
    int64_t start_ns = line->kernel_ns > 0 ? line->kernel_ns : line->launched_ns;

    if (start_ns <= 0) {
        fore_job_builder_caveat(census->builder,
                                "The Inspector's logs say only roughly when operations began. "
                                "NCCL_INSPECTOR_DUMP_VERBOSE=1 makes that exact.");
        start_ns = line->logged_ns - line->length_ns;
        start_ns = start_ns > *latest_ns ? start_ns : *latest_ns + 1;
    }

    *latest_ns = start_ns;
    return start_ns;
}

static void add_line(struct census *census, size_t number)
{
    const struct fore_inspection *line = &census->lines[number];
    struct fore_operation operation = fore_operation_blank(line->kind);

    operation.start_ns = start_of(census, line);
    operation.end_ns = operation.start_ns + line->length_ns;
    operation.bytes = line->bytes > 0 ? (uint64_t)line->bytes : 0;
    operation.name = line->name;
    operation.group = group_of(census, line);

    if (line->kind == FORE_OPERATION_COLLECTIVE) {
        operation.sequence = line->sequence;
    } else {
        int64_t peer = *note_of(census, PROCESS_AT_PLACE, line->communicator, line->peer, 0);

        operation.peer = peer > 0 ? process_of(census, peer)->rank : FORE_NO_RANK;

        /* Messages pair off by their order, unless one end has lost some. */
        if (*balance_of(census, line) != 0)
            operation.sequence = fore_unmatched_sequence(line->kind, number);
    }

    if (fore_time_is_sound(operation.end_ns))
        fore_job_builder_add(census->builder, process_of(census, line->process)->rank, &operation);
}

static bool add_lines(struct census *census)
{
    for (size_t i = 0; i < census->line_count; i++) {
        if (!identify(census, &census->lines[i]))
            return false;

        seat(census, &census->lines[i]);
    }

    if (census->builder->failed || !give_ranks(census))
        return false;

    turn_members_to_ranks(census);

    for (size_t i = 0; i < census->line_count && !census->builder->failed; i++) {
        if (census->lines[i].process != 0)
            add_line(census, i);
    }
    return !census->builder->failed;
}

enum fore_status fore_inspections_add(struct fore_buffer *inspections,
                                      struct fore_job_builder *builder, struct fore_error *error)
{
    struct census census = {
        .builder = builder,
        .lines = FORE_ITEMS(*inspections, struct fore_inspection),
        .line_count = FORE_ITEM_COUNT(*inspections, struct fore_inspection),
    };
    bool is_added = census.line_count == 0 || add_lines(&census);

    for (uint32_t word = 0; word < FORE_ITEM_COUNT(census.communicators, struct communicator);
         word++)
        fore_buffer_fini(&communicator_of(&census, word)->members);

    fore_words_fini(&census.process_numbers);
    fore_words_fini(&census.keys);
    fore_buffer_fini(&census.processes);
    fore_buffer_fini(&census.communicators);
    fore_buffer_fini(&census.notes);
    return is_added ? FORE_OK : fore_fail_memory(error);
}
