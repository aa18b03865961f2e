/* Remarks wait until all charges are known, so that none excuses a machine that is accused. */

#include "doctor/minder_caveats.h"

#include "doctor/phrases.h"

#define REMARKS_MAX 3

void fore_notes_remark(struct fore_machine_notes *notes, enum fore_remark kind,
                       const struct fore_charge *charge)
{
    struct fore_charge *kept = &notes->remarks[kind];

    if (kept->comparison == NULL || charge->place < kept->place)
        *kept = *charge;
}

static bool is_due(enum fore_remark kind, const struct fore_machine_notes *notes,
                   const struct fore_fleet_machine *machine)
{
    switch (kind) {
    case FORE_REMARK_SKEW:
        return machine->skew_seconds != 0;
    case FORE_REMARK_UNJUDGED:
        return !notes->is_judged && !notes->is_charged;
    case FORE_REMARK_GAP:
        return notes->remarks[kind].comparison != NULL;
    default:
        return notes->remarks[kind].comparison != NULL && !notes->is_charged;
    }
}

static void tell_of_metric(enum fore_remark kind, const struct fore_charge *charge,
                           const char *machine, struct fore_diagnosis *diagnosis)
{
    struct fore_buffer text = {0};

    fore_charge_print_subject(charge, &text);

    const char *subject = fore_buffer_text(&text);

    if (kind == FORE_REMARK_GAP)
        fore_diagnosis_caveat(diagnosis,
                              "Machine %s has no readings of %s for %s in which its peers have.",
                              machine, subject, fore_phrase_seconds(charge->episode.seconds).text);
    else if (kind == FORE_REMARK_NATURE)
        fore_diagnosis_caveat(diagnosis,
                              "Machine %s differs from its peers in %s throughout. That may be its "
                              "nature or its role, so it is not held against it.",
                              machine, subject);
    else
        fore_diagnosis_caveat(diagnosis,
                              "Machine %s kept its level of %s while the other two machines left "
                              "theirs. Either both are at fault, or they wait for it.",
                              machine, subject);

    diagnosis->are_machines_divided |= kind == FORE_REMARK_LEFT_ALONE;
    diagnosis->failed |= text.failed;
    fore_buffer_fini(&text);
}

static void tell(enum fore_remark kind, const struct fore_machine_notes *notes,
                 const struct fore_fleet_machine *machine, struct fore_diagnosis *diagnosis)
{
    if (kind == FORE_REMARK_SKEW)
        fore_diagnosis_caveat(diagnosis,
                              "The clock of machine %s seems to be %s %s, so its readings were "
                              "moved by that much.",
                              machine->name, fore_phrase_seconds(fabs(machine->skew_seconds)).text,
                              machine->skew_seconds > 0 ? "ahead" : "behind");
    else if (kind == FORE_REMARK_UNJUDGED)
        fore_diagnosis_caveat(
            diagnosis,
            "Machine %s has too few readings beside its peers' to be compared with them.",
            machine->name);
    else
        tell_of_metric(kind, &notes->remarks[kind], machine->name, diagnosis);
}

void fore_notes_tell(const struct fore_machine_notes *notes, const struct fore_fleet *fleet,
                     struct fore_diagnosis *diagnosis)
{
    static const char *const others[] = {
        [FORE_REMARK_GAP] = "with long gaps",
        [FORE_REMARK_NATURE] = "that differ throughout",
        [FORE_REMARK_LEFT_ALONE] = "whose two peers changed",
        [FORE_REMARK_SKEW] = "whose clocks seem wrong",
        [FORE_REMARK_UNJUDGED] = "that could not be compared",
    };

    for (enum fore_remark kind = 0; kind < FORE_REMARK_KINDS; kind++) {
        size_t count = 0;

        for (size_t i = 0; i < fleet->machine_count; i++) {
            if (is_due(kind, &notes[i], &fleet->machines[i]) && count++ < REMARKS_MAX)
                tell(kind, &notes[i], &fleet->machines[i], diagnosis);
        }

        if (count > REMARKS_MAX)
            fore_diagnosis_caveat(diagnosis, "In all there are %zu machines %s.", count,
                                  others[kind]);
    }
}
