/* Where the witnesses cannot tell several parts apart, the finding says so, and names them only if
 * they are few. */

#include "doctor/network_finding.h"

#include "doctor/charge.h"
#include "doctor/phrases.h"

#define TIED_LINKS_MAX 2

/* With one connection slow, its sender comes first: that is where the queue is. */
static void put_sender_first(const struct fore_network_case *network, uint32_t *ranks)
{
    const struct fore_witness *witnesses = FORE_ITEMS(network->witnesses, struct fore_witness);
    bool first_sends = false;

    for (size_t i = 0; i < FORE_ITEM_COUNT(network->witnesses, struct fore_witness); i++)
        first_sends |= witnesses[i].is_slow && witnesses[i].circuit.ends[0] == ranks[0];

    if (network->are_connections && !first_sends) {
        uint32_t receiver = ranks[0];

        ranks[0] = ranks[1];
        ranks[1] = receiver;
    }
}

static void name_culprit(const struct fore_inquiry *inquiry,
                         const struct fore_network_case *network, struct fore_culprit *culprit,
                         struct fore_finding *finding)
{
    uint32_t *ranks = FORE_ITEMS(culprit->ranks, uint32_t);
    size_t count = FORE_ITEM_COUNT(culprit->ranks, uint32_t);
    struct fore_buffer *verdict = &finding->verdict;

    if (culprit->is_tied && (culprit->part != FORE_PART_LINK || count > TIED_LINKS_MAX)) {
        fore_buffer_print(verdict, "The network is slow");
        return;
    }

    if (culprit->is_tied)
        put_sender_first(network, ranks);

    for (size_t i = 0; i < count; i++)
        fore_charge_name_rank(inquiry, finding, ranks[i]);

    if (culprit->part >= FORE_PART_SWITCH) {
        fore_diagnosis_name(inquiry->graph.diagnosis, &finding->switches, culprit->name);
        fore_buffer_print(verdict, "Traffic through switch %s is slow", culprit->name);
    } else if (culprit->part == FORE_PART_MACHINE) {
        fore_buffer_print(verdict, "The network of machine %s is slow", culprit->name);
    } else {
        fore_buffer_print(verdict, "The link %s ", culprit->is_tied ? "between" : "of");
        fore_charge_print_ranks(finding, verdict, false);
        fore_buffer_print(verdict, " is slow");
    }
}

static void print_witnesses(const struct fore_network_case *network,
                            const struct fore_culprit *culprit, struct fore_finding *finding)
{
    const struct fore_witness *witnesses = FORE_ITEMS(network->witnesses, struct fore_witness);
    size_t count = FORE_ITEM_COUNT(network->witnesses, struct fore_witness);
    const char *noun = network->are_connections ? "connections" : "groups and pairs";
    size_t slow_count = 0;

    for (size_t i = 0; i < count; i++)
        slow_count += witnesses[i].is_slow;

    if (finding->ranks.length > 0) {
        size_t through = culprit->slow_count + culprit->normal_count;

        fore_buffer_print(&finding->evidence,
                          " Of the %s that pass there, %zu of %zu were slow; of the others, %zu of "
                          "%zu.",
                          noun, culprit->slow_count, through, slow_count - culprit->slow_count,
                          count - through);
        return;
    }

    fore_buffer_print(&finding->evidence, " The slow %s do not show which link it is", noun);

    if (culprit->part == FORE_PART_LINK) {
        fore_buffer_print(&finding->evidence, ", among those of ");
        fore_phrase_ranks(&finding->evidence, FORE_ITEMS(culprit->ranks, uint32_t),
                          FORE_ITEM_COUNT(culprit->ranks, uint32_t), false);
    }
    fore_buffer_print(&finding->evidence, ".");
}

static void print_times(const struct fore_inquiry *inquiry, const struct fore_network_case *network,
                        struct fore_buffer *text)
{
    const struct fore_spell *spell = &network->spell;
    double seconds = fore_charge_usual(inquiry, spell, network->delays, network->seconds);
    double due = fore_charge_usual(inquiry, spell, network->delays, network->due_seconds);

    fore_buffer_print(text,
                      "In %zu of %zu steps, transfers took about %s once all ranks had come, "
                      "against %s %s.%s",
                      spell->hit_count, inquiry->course.count, fore_phrase_seconds(seconds).text,
                      fore_phrase_seconds(due).text,
                      network->is_by_peers ? "at the pace of others" : "in other steps",
                      fore_buffer_text(&network->remark));
}

bool fore_network_charge(const struct fore_inquiry *inquiry,
                         const struct fore_network_case *network)
{
    struct fore_culprit culprit = {0};
    struct fore_curves curves = {.title = "Seconds of transfers in each step",
                                 .suspect = network->seconds,
                                 .middle = network->due_seconds};

    if (network->witnesses.failed || network->witnesses.length == 0)
        return !network->witnesses.failed;

    bool is_located =
        fore_tomography_locate(&inquiry->graph, FORE_ITEMS(network->witnesses, struct fore_witness),
                               FORE_ITEM_COUNT(network->witnesses, struct fore_witness), &culprit);
    struct fore_finding *finding =
        is_located ? fore_charge_open(inquiry, FORE_FINDING_NETWORK, &network->spell, &curves)
                   : NULL;

    if (finding != NULL) {
        name_culprit(inquiry, network, &culprit, finding);
        fore_buffer_print(&finding->verdict, " ");
        fore_charge_print_when(inquiry, &network->spell, &finding->verdict);
        fore_buffer_print(&finding->verdict, ".");

        print_times(inquiry, network, &finding->evidence);
        print_witnesses(network, &culprit, finding);
        fore_charge_corroborate(inquiry, finding, &network->spell, network->delays);

        fore_buffer_print(&finding->advice,
                          "Check the ports' speed, errors and pause frames, and other traffic on "
                          "the same path.%s",
                          inquiry->graph.topology == NULL && finding->machines.count != 1
                              ? " With --topology, a switch can be named."
                              : "");
    }

    fore_buffer_fini(&culprit.ranks);
    return finding != NULL;
}
