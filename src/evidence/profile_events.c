/* Picks out the few events of a profiler trace that the doctor needs. */

#include "base/numbers.h"
#include "evidence/chrome_event.h"
#include "evidence/profile.h"

#define PEER_INPUT 2 /* of c10d::send and c10d::recv_ */

enum role {
    UNWANTED,
    STEP,
    GPU_STEP,
    DATA,
    CHECKPOINT,
    KERNEL,
    GLOO_WORK,
    CALL,
    LAUNCH
};

/* Numbers are -1 where they are not given. */
struct arguments {
    char collective[FORE_CHROME_NAME_BYTES];
    char group[FORE_CHROME_NAME_BYTES];
    char type[FORE_CHROME_NAME_BYTES];
    int64_t element_count;
    int64_t sequence;
    int64_t peer;
    int64_t correlation;
};

static bool starts(const char *text, const char *prefix)
{
    return fore_text_after(text, prefix) != NULL;
}

static bool is_message_call(const char *name)
{
    return strcmp(name, "c10d::send") == 0 || strcmp(name, "c10d::recv_") == 0;
}

static enum role role_of(const struct fore_chrome_event *event)
{
    const char *name = event->name;

    if (strcmp(event->category, "gpu_user_annotation") == 0)
        return starts(name, "ProfilerStep#") ? GPU_STEP : UNWANTED;
    if (strcmp(event->category, "kernel") == 0 || strcmp(event->category, "Kernel") == 0)
        return starts(name, "nccl") || starts(name, "void nccl") || starts(name, "rccl") ? KERNEL
                                                                                         : UNWANTED;
    if (starts(event->category, "cuda_") || strcmp(event->category, "Runtime") == 0)
        return strstr(name, "Launch") != NULL ? LAUNCH : UNWANTED;

    if (starts(name, "ProfilerStep#"))
        return STEP;
    if (starts(name, "enumerate(DataLoader)#") || strcmp(name, "forefeed.data") == 0)
        return DATA;
    if (strcmp(name, "forefeed.checkpoint") == 0)
        return CHECKPOINT;
    if (starts(name, "gloo:"))
        return GLOO_WORK;

    return starts(name, "nccl:") || strcmp(name, "record_param_comms") == 0 || is_message_call(name)
               ? CALL
               : UNWANTED;
}

/* Takes an item of the array at hand. */
static void take_item(struct fore_json_reader *reader, size_t place,
                      char text[FORE_CHROME_NAME_BYTES])
{
    if (!fore_json_enter(reader, FORE_JSON_ARRAY))
        return;

    for (size_t i = 0; fore_json_next(reader); i++) {
        if (i == place)
            fore_chrome_take_text(reader, text, FORE_CHROME_NAME_BYTES);
    }
}

/* The product of the first shape in the nested arrays at hand, or -1. */
static int64_t take_element_count(struct fore_json_reader *reader)
{
    int64_t count = 1;
    bool has_shape = false;

    if (!fore_json_enter(reader, FORE_JSON_ARRAY))
        return -1;

    while (fore_json_next(reader)) {
        int64_t length;

        if (!has_shape && fore_json_peek(reader) == FORE_JSON_ARRAY) {
            count = take_element_count(reader);
            has_shape = true;
        } else if (fore_json_take_number(reader, 0, &length) &&
                   __builtin_mul_overflow(count, length, &count)) {
            count = 0;
        }
    }
    return count;
}

static void take_argument(struct arguments *arguments, struct fore_json_reader *reader)
{
    if (fore_json_is_named(reader, "correlation"))
        fore_json_take_number(reader, 0, &arguments->correlation);
    else if (fore_json_is_named(reader, "Collective name"))
        fore_chrome_take_text(reader, arguments->collective, sizeof arguments->collective);
    else if (fore_json_is_named(reader, "Process Group Name"))
        fore_chrome_take_text(reader, arguments->group, sizeof arguments->group);
    else if (fore_json_is_named(reader, "dtype"))
        fore_chrome_take_text(reader, arguments->type, sizeof arguments->type);
    else if (fore_json_is_named(reader, "In msg nelems"))
        fore_json_take_number(reader, 0, &arguments->element_count);
    else if (fore_json_is_named(reader, "Seq"))
        fore_json_take_number(reader, 0, &arguments->sequence);
    else if (fore_json_is_named(reader, "Dst Rank") || fore_json_is_named(reader, "Src Rank"))
        fore_json_take_number(reader, 0, &arguments->peer);
    else if (fore_json_is_named(reader, "Input type") && arguments->type[0] == 0)
        take_item(reader, 0, arguments->type);
    else if (fore_json_is_named(reader, "Input Dims") && arguments->element_count < 0)
        arguments->element_count = take_element_count(reader);
}

static void take_arguments(void *context, const struct fore_chrome_event *event,
                           struct fore_json_reader *reader)
{
    struct arguments *arguments = context;
    bool is_known = event->name[0] != 0 && event->category[0] != 0;
    char peer[FORE_CHROME_NAME_BYTES] = "";

    if ((is_known && role_of(event) == UNWANTED) || !fore_json_enter(reader, FORE_JSON_OBJECT))
        return;

    while (fore_json_next(reader)) {
        if (fore_json_is_named(reader, "Concrete Inputs") && is_message_call(event->name)) {
            take_item(reader, PEER_INPUT, peer);
            arguments->peer = fore_leading_number(peer);
        } else {
            take_argument(arguments, reader);
        }
    }
}

static uint64_t bytes_of(const struct arguments *arguments)
{
    static const struct {
        const char *part;
        uint8_t bytes;
    } types[] = {{"float8", 1}, {"float16", 2}, {"half", 2},  {"short", 2},
                 {"double", 8}, {"long", 8},    {"float", 4}, {"int", 4},
                 {"char", 1},   {"byte", 1},    {"bool", 1}};

    for (size_t i = 0; i < FORE_COUNT_OF(types); i++) {
        if (strcasestr(arguments->type, types[i].part) != NULL && arguments->element_count > 0 &&
            arguments->element_count < FORE_TIME_MAX_NS / 8)
            return (uint64_t)arguments->element_count * types[i].bytes;
    }
    return 0;
}

/* Such as "AllReduce" in ncclDevKernel_AllReduce_Sum_f32_RING_LL, or "send" in "nccl:send 0->1". */
static struct fore_view short_name(const char *name)
{
    const char *start = strstr(name, "Kernel_");
    size_t length;

    if (start != NULL) {
        start += strlen("Kernel_");
        length = strcspn(start, "_(<");
    } else {
        start = strchr(name, ':') != NULL ? strchr(name, ':') + 1 : name;
        length = strcspn(start, " (<");
    }
    return (struct fore_view){(const uint8_t *)start, length};
}

static struct fore_operation communication_of(struct fore_profile *profile, const char *name,
                                              const struct arguments *arguments)
{
    struct fore_operation operation = fore_operation_blank(FORE_OPERATION_COLLECTIVE);
    struct fore_view said = fore_view_of_text(arguments->collective);

    if (said.length == 0 && strcmp(name, "record_param_comms") != 0 && !is_message_call(name))
        said = short_name(name);

    operation.name = fore_job_builder_word(profile->builder, said);
    operation.group = fore_job_builder_word(profile->builder, fore_view_of_text(arguments->group));
    operation.bytes = bytes_of(arguments);

    if (arguments->sequence >= 0 && arguments->sequence < FORE_TIME_MAX_NS)
        operation.sequence = arguments->sequence;
    if (arguments->peer >= 0 && arguments->peer < FORE_RANKS_MAX)
        operation.peer = (uint32_t)arguments->peer;

    /* Sends, receives and all-to-alls all run as this kernel. */
    if (strstr(name, "SendRecv") != NULL || is_message_call(name))
        operation.kind = FORE_OPERATION_SEND;
    return operation;
}

static void keep(struct fore_profile *profile, const struct fore_chrome_event *event,
                 const struct arguments *arguments)
{
    enum role role = role_of(event);
    struct fore_operation operation;
    struct fore_buffer *list;

    if (role == UNWANTED)
        return;

    if (role == LAUNCH) {
        struct fore_profile_launch launch = {arguments->correlation, event->start_ns};

        fore_buffer_append(&profile->launches, &launch, sizeof launch);
        return;
    }

    if (role == STEP || role == GPU_STEP) {
        operation = fore_operation_blank(FORE_OPERATION_STEP);
        operation.step = fore_leading_number(fore_text_after(event->name, "ProfilerStep#"));
        list = role == STEP ? &profile->steps : &profile->gpu_steps;
    } else if (role == DATA || role == CHECKPOINT) {
        operation =
            fore_operation_blank(role == DATA ? FORE_OPERATION_DATA : FORE_OPERATION_CHECKPOINT);
        operation.name = fore_job_builder_word(profile->builder, fore_view_of_text(event->name));
        list = &profile->waits;
    } else {
        operation = communication_of(profile, event->name, arguments);
        operation.step = role == KERNEL ? arguments->correlation : event->thread;
        list = role == KERNEL ? &profile->kernels
               : role == CALL ? &profile->calls
                              : &profile->gloo_work;
    }

    operation.start_ns = event->start_ns;
    operation.end_ns = event->end_ns;
    fore_buffer_append(list, &operation, sizeof operation);
}

void fore_profile_take_events(struct fore_profile *profile, struct fore_json_reader *reader)
{
    struct fore_chrome_event event;
    struct arguments arguments;

    while (fore_json_next(reader)) {
        arguments.collective[0] = arguments.group[0] = arguments.type[0] = 0;
        arguments.element_count = arguments.sequence = arguments.peer = arguments.correlation = -1;

        if (fore_chrome_event_read(reader, &event, take_arguments, &arguments) && event.is_span)
            keep(profile, &event, &arguments);
    }
}
