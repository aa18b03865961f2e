/* forefeed simulate job: turns the options into a scene, and tells the truth about it. */

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "doctor/phrases.h"
#include "doctor/simulation.h"
#include "format/text.h"

#define SEVERITY_LEAST 1.01
#define SEVERITY_MOST 100

enum {
    FAULT,
    PATTERN,
    PLACE,
    SEVERITY,
    SEED,
    TENSOR,
    PIPELINE,
    DATA,
    MICROBATCHES,
    LAYERS,
    STEPS
};

static const struct {
    const char *name;
    enum fore_finding_kind kind;
} faults[FORE_JOB_FAULT_COUNT] = {
    [FORE_JOB_FAULT_NONE] = {.name = "none"},
    [FORE_JOB_FAULT_COMPUTE] = {"compute", FORE_FINDING_COMPUTE},
    [FORE_JOB_FAULT_DATA] = {"data", FORE_FINDING_DATA},
    [FORE_JOB_FAULT_LINK] = {"link", FORE_FINDING_NETWORK},
    [FORE_JOB_FAULT_SWITCH] = {"switch", FORE_FINDING_NETWORK},
    [FORE_JOB_FAULT_STAGE] = {"stage", FORE_FINDING_STAGE},
    [FORE_JOB_FAULT_IMBALANCE] = {"imbalance", FORE_FINDING_IMBALANCE},
    [FORE_JOB_FAULT_HANG] = {"hang", FORE_FINDING_HANG},
};

static bool slows(const struct fore_job_scene *scene)
{
    return scene->fault != FORE_JOB_FAULT_NONE && scene->fault != FORE_JOB_FAULT_HANG;
}

static enum fore_status read_numbers(const struct arguments *arguments,
                                     struct fore_job_scene *scene, struct fore_error *error)
{
    const struct {
        size_t option;
        uint64_t least;
        uint64_t most;
        uint64_t *value;
    } numbers[] = {
        {PLACE, 0, FORE_SIMULATED_RANKS_MAX, &scene->place},
        {SEED, 0, INT64_MAX, &scene->seed},
        {TENSOR, 1, FORE_SIMULATED_RANKS_MAX, &scene->tensor},
        {PIPELINE, 1, FORE_SIMULATED_PASSES_MAX, &scene->stages},
        {DATA, 1, FORE_SIMULATED_RANKS_MAX, &scene->replicas},
        {MICROBATCHES, 1, FORE_SIMULATED_PASSES_MAX, &scene->microbatches},
        {LAYERS, 1, FORE_SIMULATED_PASSES_MAX, &scene->layers},
        {STEPS, FORE_SIMULATED_STEPS_LEAST, FORE_SIMULATED_STEPS_MAX, &scene->steps},
    };

    for (size_t i = 0; i < FORE_COUNT_OF(numbers); i++) {
        size_t option = numbers[i].option;

        if (arguments_number(&simulate_job_command, arguments, option, fore_count_parse,
                             numbers[i].least, numbers[i].value, error) != FORE_OK)
            return FORE_INVALID;

        if (arguments_text(arguments, option) != NULL && *numbers[i].value > numbers[i].most)
            return fore_fail(error, FORE_INVALID, "--%s must be at most %" PRIu64,
                             simulate_job_command.options[option].name, numbers[i].most);
    }
    return FORE_OK;
}

static enum fore_status read_fault(const char *name, struct fore_job_scene *scene,
                                   struct fore_error *error)
{
    for (enum fore_job_fault fault = 0; name != NULL && fault < FORE_JOB_FAULT_COUNT; fault++) {
        if (strcmp(name, faults[fault].name) == 0) {
            scene->fault = fault;
            return FORE_OK;
        }
    }

    return name == NULL
               ? FORE_OK
               : fore_fail(
                     error, FORE_INVALID,
                     "--fault is none, compute, data, link, switch, stage, imbalance or hang");
}

static enum fore_status read_manner(const char *pattern, const char *severity,
                                    struct fore_job_scene *scene, struct fore_error *error)
{
    char *rest = NULL;

    if (!slows(scene) && (pattern != NULL || severity != NULL))
        return fore_fail(error, FORE_INVALID, "--fault %s has no --pattern or --severity",
                         faults[scene->fault].name);

    for (enum fore_pattern i = FORE_PATTERN_SPIKES; i <= FORE_PATTERN_THROUGHOUT; i++) {
        if (pattern != NULL && strcmp(pattern, fore_pattern_name(i)) == 0)
            scene->pattern = i;
    }

    if (pattern != NULL && scene->pattern == FORE_PATTERN_NONE)
        return fore_fail(error, FORE_INVALID,
                         "--pattern is spikes, periodic, lasting or throughout");
    if (severity == NULL)
        return FORE_OK;

    scene->severity = strtod(severity, &rest);

    if (*rest != 0 || !(scene->severity >= SEVERITY_LEAST && scene->severity <= SEVERITY_MOST))
        return fore_fail(error, FORE_INVALID, "--severity is a number from %g to %d, such as 1.5",
                         SEVERITY_LEAST, SEVERITY_MOST);
    return FORE_OK;
}

static enum fore_status read_scene(const struct arguments *arguments, struct fore_job_scene *scene,
                                   struct fore_error *error)
{
    if (read_numbers(arguments, scene, error) != FORE_OK ||
        read_fault(arguments_text(arguments, FAULT), scene, error) != FORE_OK)
        return FORE_INVALID;

    if (scene->place != FORE_PLACE_DRAWN &&
        (scene->fault == FORE_JOB_FAULT_NONE || scene->fault == FORE_JOB_FAULT_IMBALANCE))
        return fore_fail(error, FORE_INVALID, "--fault %s has no --place",
                         faults[scene->fault].name);

    return read_manner(arguments_text(arguments, PATTERN), arguments_text(arguments, SEVERITY),
                       scene, error);
}

static json_t *fault_json(const struct fore_job_truth *truth)
{
    const struct fore_job_scene *scene = &truth->scene;
    json_t *ranks = json_array();
    json_t *machines = json_array();
    json_t *steps = json_array();

    for (uint32_t rank = truth->first_rank; rank < truth->first_rank + truth->rank_count; rank++) {
        json_array_append_new(ranks, json_integer(rank));

        if (rank == truth->first_rank || rank % FORE_MACHINE_RANKS == 0)
            json_array_append_new(machines, json_string(fore_simulated_machine(rank).text));
    }

    for (size_t i = 0; i < FORE_ITEM_COUNT(truth->faulty_steps, uint32_t); i++)
        json_array_append_new(steps, json_integer(FORE_ITEMS(truth->faulty_steps, uint32_t)[i]));

    /* clang-format off */
    return json_pack("{ss ss? ss? so so ss? so so so? so? so?}",
        "fault", faults[scene->fault].name,
        "kind", scene->fault != FORE_JOB_FAULT_NONE
                    ? fore_finding_kind_name(faults[scene->fault].kind) : NULL,
        "pattern", fore_pattern_name(scene->pattern),
        "ranks", ranks,
        "machines", machines,
        "switch", scene->fault == FORE_JOB_FAULT_SWITCH
                      ? fore_simulated_leaf(truth->first_rank).text : NULL,
        "stage", scene->fault == FORE_JOB_FAULT_STAGE
                     ? json_integer((json_int_t)scene->place) : json_null(),
        "faulty_steps", steps,
        "severity", slows(scene) ? json_real(scene->severity) : NULL,
        "slowdown", slows(scene) ? json_real(truth->slowdown) : NULL,
        "lost_seconds", json_real(truth->seconds - truth->healthy_seconds));
    /* clang-format on */
}

static json_t *truth_json(const struct fore_job_truth *truth)
{
    const struct fore_job_scene *scene = &truth->scene;

    /* clang-format off */
    json_t *report = json_pack("{sb sI sI sI sI sI sI sI sI sI so?}",
        "simulated", true,
        "seed", (json_int_t)scene->seed,
        "world_size", (json_int_t)fore_job_scene_ranks(scene),
        "tensor", (json_int_t)scene->tensor,
        "pipeline", (json_int_t)scene->stages,
        "data", (json_int_t)scene->replicas,
        "microbatches", (json_int_t)scene->microbatches,
        "layers", (json_int_t)scene->layers,
        "steps", (json_int_t)scene->steps,
        "operations", (json_int_t)truth->operation_count,
        "seconds", json_real(truth->seconds));
    /* clang-format on */

    json_object_update_new(report, fault_json(truth));
    return report;
}

static void print_fault(const struct fore_job_truth *truth)
{
    const struct fore_job_scene *scene = &truth->scene;
    uint32_t rank = truth->first_rank;
    uint32_t last = rank + truth->rank_count - 1;
    struct fore_short_text machine = fore_simulated_machine(rank);

    if (scene->fault == FORE_JOB_FAULT_COMPUTE)
        printf("rank %u on %s computes %.1f times slower", rank, machine.text, truth->slowdown);
    else if (scene->fault == FORE_JOB_FAULT_DATA)
        printf("rank %u on %s waits for its data", rank, machine.text);
    else if (scene->fault == FORE_JOB_FAULT_LINK)
        printf("the link of rank %u on %s is %.1f times slower", rank, machine.text,
               truth->slowdown);
    else if (scene->fault == FORE_JOB_FAULT_SWITCH)
        printf("switch %s, above ranks %u-%u, is %.1f times slower", fore_simulated_leaf(rank).text,
               rank, last, truth->slowdown);
    else if (scene->fault == FORE_JOB_FAULT_STAGE)
        printf("stage %" PRIu64 ", ranks %u-%u, has %.1f times the work", scene->place, rank, last,
               truth->slowdown);
    else if (scene->fault == FORE_JOB_FAULT_IMBALANCE)
        printf("the replicas' batches differ in cost, up to %.1f times the usual", truth->slowdown);
    else if (scene->fault == FORE_JOB_FAULT_HANG)
        printf("rank %u on %s stops in step %u", rank, machine.text,
               *FORE_ITEMS(truth->faulty_steps, uint32_t));
    else
        printf("the job is healthy");
}

static void print_truth(const struct fore_job_truth *truth, const char *folder)
{
    const struct fore_job_scene *scene = &truth->scene;
    struct fore_buffer command = {0};

    printf("Simulated %" PRIu64 " ranks (tensor %" PRIu64 ", pipeline %" PRIu64 ", data %" PRIu64
           ") for %" PRIu64 " steps: %" PRIu64 " operations.\nThe truth: ",
           fore_job_scene_ranks(scene), scene->tensor, scene->stages, scene->replicas, scene->steps,
           truth->operation_count);
    print_fault(truth);
    puts(".");

    if (slows(scene))
        printf("That makes %zu steps about %.0f%% longer (%s), and costs %s.\n",
               FORE_ITEM_COUNT(truth->faulty_steps, uint32_t), 100 * (scene->severity - 1),
               fore_pattern_name(scene->pattern),
               fore_phrase_seconds(truth->seconds - truth->healthy_seconds).text);

    fore_text_append_quoted(&command, folder);
    fputs("Now try: forefeed doctor", stdout);
    terminal_print_text(stdout, fore_buffer_text(&command));
    putchar('\n');
    fore_buffer_fini(&command);
}

static enum fore_status run(const struct arguments *arguments, bool *misused,
                            struct fore_error *error)
{
    const char *folder = arguments->operands.items[0];
    struct fore_job_truth truth = {0};
    struct fore_job_scene scene = {.tensor = 4,
                                   .stages = 4,
                                   .replicas = 8,
                                   .microbatches = 4,
                                   .layers = 2,
                                   .steps = 40,
                                   .fault = FORE_JOB_FAULT_COMPUTE,
                                   .place = FORE_PLACE_DRAWN};
    enum fore_status status = read_scene(arguments, &scene, error);

    if (status == FORE_OK)
        status = fore_job_simulate(&scene, folder, &truth, error);
    *misused = status == FORE_INVALID;

    if (status == FORE_OK && arguments->json)
        terminal_print_json(truth_json(&truth));
    else if (status == FORE_OK)
        print_truth(&truth, folder);

    fore_job_truth_fini(&truth);
    return status;
}

const struct command simulate_job_command = {
    .name = "simulate job",
    .operands = "FOLDER",
    .summary = "Write the logs of a made-up training job with a known fault, to try the doctor on.",
    .least_operands = 1,
    .most_operands = 1,
    .options =
        {
            [FAULT] = {"fault", "KIND",
                       "none, compute, data, link, switch, stage, imbalance or hang (compute)"},
            [PATTERN] = {"pattern", "WHEN", "spikes, periodic, lasting or throughout (drawn)"},
            [PLACE] = {"place", "N", "the rank, leaf switch or stage that has the fault (drawn)"},
            [SEVERITY] = {"severity", "X", "how many times as long a step then takes (1.15 to 2)"},
            [SEED] = {"seed", "N", "for the workload, the noise and all that is drawn (0)"},
            [TENSOR] = {"tensor", "N", "ranks that share a layer (4)"},
            [PIPELINE] = {"pipeline", "N", "stages (4)"},
            [DATA] = {"data", "N", "replicas of the model (8)"},
            [MICROBATCHES] = {"microbatches", "N", "in a step (4)"},
            [LAYERS] = {"layers", "N", "in a stage, each with an all-reduce (2)"},
            [STEPS] = {"steps", "N", "to simulate (40)"},
        },
    .run = run,
};
