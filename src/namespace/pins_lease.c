/* The objects that pins hold, and the leases on their blocks. The oldest pins get room first. */

#include <search.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/observer.h"
#include "base/units.h"
#include "cache/tiering.h"
#include "namespace/pins_state.h"
#include "store/peers.h"

#define LEASE_NS (3600 * FORE_SECOND_NS)
#define RENEWAL_NS (600 * FORE_SECOND_NS)

/* Rounds come often while blocks arrive or move, and never take more than this share of the time.
 */
#define BUSY_PAUSE_NS (100 * FORE_MILLISECOND_NS)
#define SETTLED_PAUSE_NS (2 * FORE_SECOND_NS)
#define ROUND_TIME_SHARE 50

/* Blocks that are said to be on their way for this long will not arrive. */
#define STALL_NS (30 * FORE_SECOND_NS)

#define RUNS_MAX 8192

struct round {
    struct fore_pins *pins;
    uint64_t room_bytes;
    bool renews;
    bool raises; /* the mover's queue is short, and forgets what it has no room for */
};

uint64_t fore_pins_limit_bytes(const struct fore_pins *pins)
{
    struct fore_tiering_report report;

    fore_cache_report_tiers(fore_namespace_cache(pins->space), &report);
    return report.tier_count > 2
               ? fore_scale(report.tiers[1].capacity_bytes, FORE_PINS_FILL_PERCENT, 100)
               : 0;
}

static bool keeps(const struct fore_pins *pins, const struct fore_find *find, uint64_t offset)
{
    return fore_stores_keep(fore_namespace_stores(pins->space), find->url, offset);
}

static uint64_t length_at(const struct fore_find *find, uint64_t offset)
{
    return fore_min(FORE_BLOCK_BYTES, find->size_bytes - offset);
}

static int compare_holdings(const void *a, const void *b)
{
    const struct fore_find *first = ((const struct fore_holding *)a)->find;
    const struct fore_find *second = ((const struct fore_holding *)b)->find;
    int order = strcmp(first->url, second->url);

    if (order == 0)
        order = strcmp(first->version, second->version);
    return order != 0 ? order : fore_compare(first->size_bytes, second->size_bytes);
}

static void recharge(struct fore_pins *pins, struct fore_holding *holding, uint64_t charge_bytes)
{
    pins->charged_bytes += charge_bytes - holding->charge_bytes;
    holding->charge_bytes = charge_bytes;
}

/* Takes over the find. NULL without memory. */
static struct fore_holding *hold(struct fore_pins *pins, struct fore_find *find)
{
    struct fore_holding *made = calloc(1, sizeof *made);
    struct fore_holding **found = NULL;
    uint64_t charge_bytes = 0;

    if (made != NULL) {
        made->find = find;
        found = tsearch(made, &pins->holdings, compare_holdings);
    }

    if (found == NULL || *found != made) {
        fore_find_free(find);
        free(made);
        return found != NULL ? *found : NULL;
    }

    for (uint64_t offset = 0; offset < find->size_bytes; offset += FORE_BLOCK_BYTES)
        charge_bytes += keeps(pins, find, offset) ? fore_folder_charge(length_at(find, offset)) : 0;

    recharge(pins, made, charge_bytes);
    pins->holding_count++;
    pins->round_due_ns = 0;
    return made;
}

static void release(struct fore_pins *pins, struct fore_holding *holding)
{
    struct fore_find *find = holding->find;

    if (--holding->references > 0)
        return;

    /* One that no round has come to was only looked at. */
    for (uint64_t offset = 0; !pins->closing && holding->round > 0 && offset < find->size_bytes;
         offset += FORE_BLOCK_BYTES)
        fore_object_unpin(find->object, offset);

    tdelete(holding, &pins->holdings, compare_holdings);
    recharge(pins, holding, 0);
    pins->holding_count--;
    pins->releases++;
    pins->round_due_ns = 0;

    fore_find_free(find);
    free(holding);
}

void fore_holdings_take(struct fore_pins *pins, struct fore_survey *survey,
                        struct fore_buffer *holdings)
{
    for (struct fore_find *find; !holdings->failed && (find = survey->finds) != NULL;) {
        survey->finds = find->next;
        find->next = NULL;

        struct fore_holding *holding = hold(pins, find);

        if (holding == NULL) {
            holdings->failed = true;
            break;
        }

        holding->references++;
        fore_buffer_append(holdings, &holding, sizeof(void *));
        if (holdings->failed)
            release(pins, holding);
    }
}

void fore_holdings_release(struct fore_pins *pins, struct fore_buffer *holdings)
{
    for (size_t i = 0; i < FORE_ITEM_COUNT(*holdings, void *); i++)
        release(pins, FORE_ITEMS(*holdings, struct fore_holding *)[i]);

    fore_buffer_fini(holdings);
    *holdings = (struct fore_buffer){0};
}

void fore_pin_adopt(struct fore_pins *pins, struct fore_pin *pin, const struct fore_survey *survey,
                    struct fore_buffer *holdings)
{
    if (!pin->is_surveyed ||
        !fore_view_equal(fore_buffer_view(&pin->holdings), fore_buffer_view(holdings))) {
        pins->round_due_ns = 0;
        pin->fetch_due_ns = 0;
    }

    fore_holdings_release(pins, &pin->holdings);
    pin->holdings = *holdings;
    *holdings = (struct fore_buffer){0};

    pin->objects = survey->objects;
    pin->local_bytes = survey->local_bytes;
    pin->is_surveyed = true;
}

bool fore_pins_lease_block(struct fore_object *object, uint64_t offset)
{
    return fore_object_pin(object, offset, fore_wall_ns() + LEASE_NS);
}

static void lease_block(const struct round *round, struct fore_holding *holding, uint64_t offset)
{
    struct fore_object *object = holding->find->object;
    struct fore_whereabouts where = fore_object_locate(object, offset);
    uint64_t length = length_at(holding->find, offset);

    /* A new holding may have leases from an earlier process, which are about to end. */
    bool is_due = round->renews || holding->round == 0 || !where.is_pinned || where.folder < 0 ||
                  (where.folder > 0 && round->raises);

    if (is_due && !fore_pins_lease_block(object, offset)) {
        holding->tally.missing_bytes += length;
    } else if (where.folder >= 0) {
        holding->tally.held_bytes += length;
        holding->tally.hot_bytes += where.folder == 0 ? length : 0;
    }
}

static void lease_holding(struct round *round, struct fore_holding *holding)
{
    const struct fore_find *find = holding->find;
    uint64_t charge_bytes = 0;

    holding->tally = (struct fore_pin_tally){0};
    holding->granted_end = 0;

    for (uint64_t offset = 0; offset < find->size_bytes; offset += FORE_BLOCK_BYTES) {
        uint64_t length = keeps(round->pins, find, offset) ? length_at(find, offset) : 0;
        uint64_t charge = length > 0 ? fore_folder_charge(length) : 0;

        if (length > 0 && charge <= round->room_bytes) {
            lease_block(round, holding, offset);
            holding->granted_end = offset + length;
        } else {
            holding->tally.excess_bytes += length;
            if (fore_object_locate(find->object, offset).is_pinned)
                fore_object_unpin(find->object, offset);
        }

        round->room_bytes -= fore_min(charge, round->room_bytes);
        holding->tally.bytes += length;
        charge_bytes += charge;
    }

    recharge(round->pins, holding, charge_bytes);
    holding->round = round->pins->round;
}

static void lease_pin(struct round *round, struct fore_pin *pin)
{
    struct fore_pin_tally before = pin->tally;

    pin->tally = (struct fore_pin_tally){0};

    for (size_t i = 0; i < FORE_ITEM_COUNT(pin->holdings, void *); i++) {
        struct fore_holding *holding = FORE_ITEMS(pin->holdings, struct fore_holding *)[i];

        if (holding->round != round->pins->round)
            lease_holding(round, holding);

        pin->tally.bytes += holding->tally.bytes;
        pin->tally.held_bytes += holding->tally.held_bytes;
        pin->tally.hot_bytes += holding->tally.hot_bytes;
        pin->tally.missing_bytes += holding->tally.missing_bytes;
        pin->tally.excess_bytes += holding->tally.excess_bytes;
    }

    bool is_settled = pin->tally.held_bytes + pin->tally.excess_bytes == pin->tally.bytes;

    if (is_settled) {
        pin->fetch_trouble.message[0] = 0;
        pin->fetch_pause_ns = 0;
    }

    if (is_settled || pin->tally.missing_bytes > 0 ||
        memcmp(&before, &pin->tally, sizeof before) != 0)
        pin->stalls_at_ns = 0;
    else if (pin->stalls_at_ns == 0)
        pin->stalls_at_ns = fore_now_ns() + STALL_NS;
    else if (fore_now_ns() >= pin->stalls_at_ns)
        fore_error_format(&pin->fetch_trouble, FORE_PIN_NOT_TAKEN);
}

static bool is_rising(const struct fore_pins *pins)
{
    struct fore_tiering_report report;

    fore_cache_report_tiers(fore_namespace_cache(pins->space), &report);
    return report.waiting_pins > 0;
}

void fore_pins_lease(struct fore_pins *pins)
{
    uint64_t started_ns = fore_now_ns();
    struct round round = {pins, fore_pins_limit_bytes(pins), started_ns >= pins->renewal_due_ns,
                          !is_rising(pins)};
    uint64_t pause_ns = SETTLED_PAUSE_NS;

    if (pins->closing)
        return;

    pins->round++;
    if (round.renews)
        pins->renewal_due_ns = started_ns + RENEWAL_NS;

    for (struct fore_pin *pin = pins->first; pin != NULL; pin = pin->next) {
        lease_pin(&round, pin);
        fore_pin_publish(pins, pin);

        if (pin->report.state != FORE_PIN_TROUBLED && pin->tally.hot_bytes < pin->tally.bytes)
            pause_ns = BUSY_PAUSE_NS;
    }

    pthread_mutex_lock(&pins->reports_lock);
    pins->reported_bytes = pins->charged_bytes;
    pthread_mutex_unlock(&pins->reports_lock);

    uint64_t now_ns = fore_now_ns();

    pins->round_due_ns =
        fore_min(now_ns + fore_max(pause_ns, ROUND_TIME_SHARE * (now_ns - started_ns)),
                 pins->renewal_due_ns);
}

struct runs {
    struct fore_find *first;
    struct fore_find *last;
    size_t count;
};

static void add_missing(const struct fore_pins *pins, const struct fore_holding *holding,
                        struct runs *runs)
{
    const struct fore_find *find = holding->find;
    struct fore_find *run = NULL;

    for (uint64_t offset = 0; offset < holding->granted_end; offset += FORE_BLOCK_BYTES) {
        if (!keeps(pins, find, offset) || fore_pins_lease_block(find->object, offset))
            continue;

        if (run == NULL || run->end != offset) {
            if (runs->count == RUNS_MAX || (run = fore_find_copy(find)) == NULL)
                return;

            run->offset = offset;
            *(runs->count++ > 0 ? &runs->last->next : &runs->first) = run;
            runs->last = run;
        }
        run->end = offset + length_at(find, offset);
    }
}

struct fore_find *fore_pin_list_missing(struct fore_pins *pins, const struct fore_pin *pin)
{
    struct runs runs = {0};

    for (size_t i = 0; i < FORE_ITEM_COUNT(pin->holdings, void *) && runs.count < RUNS_MAX; i++) {
        const struct fore_holding *holding = FORE_ITEMS(pin->holdings, struct fore_holding *)[i];

        if (holding->tally.missing_bytes > 0)
            add_missing(pins, holding, &runs);
    }
    return runs.first;
}

static struct fore_error trouble_of(const struct fore_pins *pins, const struct fore_pin *pin)
{
    struct fore_error trouble;

    if (pin->survey_trouble.message[0] != 0)
        return pin->survey_trouble;
    if (pin->tally.excess_bytes == 0)
        return pin->fetch_trouble;

    fore_error_format(&trouble, "%s of it does not fit: pins may take %d%% of the hot tier, or %s",
                      fore_size_format(pin->tally.excess_bytes).text, FORE_PINS_FILL_PERCENT,
                      fore_size_format(fore_pins_limit_bytes(pins)).text);
    return trouble;
}

void fore_pin_publish(struct fore_pins *pins, struct fore_pin *pin)
{
    struct fore_pin_report *report = &pin->report;
    struct fore_error trouble = trouble_of(pins, pin);
    bool is_whole = pin->is_surveyed && pin->tally.held_bytes == pin->tally.bytes;

    if (trouble.message[0] != 0 && report->state != FORE_PIN_TROUBLED)
        fore_warn("the pin of s3://%s/%s is in trouble: %s", report->mount, report->key,
                  trouble.message);

    pthread_mutex_lock(&pins->reports_lock);
    report->state = trouble.message[0] != 0 ? FORE_PIN_TROUBLED
                    : is_whole              ? FORE_PIN_HELD
                                            : FORE_PIN_FETCHING;
    report->trouble = trouble;
    report->objects = pin->objects;
    report->bytes = pin->tally.bytes;
    report->held_bytes = pin->tally.held_bytes;
    report->hot_bytes = pin->tally.hot_bytes;
    report->local_bytes = pin->local_bytes;
    pthread_mutex_unlock(&pins->reports_lock);
}
