/* One entry of a Flight Recorder dump, taken out of its tree. */

#ifndef FORE_EVIDENCE_FLIGHT_ENTRY_H
#define FORE_EVIDENCE_FLIGHT_ENTRY_H

#include "evidence/job.h"
#include "format/tree.h"

/* Its views lie in the tree. A number that it lacks is -1. */
struct fore_flight_entry {
    struct fore_view name; /* without the back end and the ranks */
    struct fore_view group;
    struct fore_view description;
    enum fore_operation_kind kind;

    int64_t record;
    int64_t group_id; /* which differs from rank to rank */
    int64_t collective_number;
    int64_t message_number; /* among all of this rank's sends and receives in the group */
    int64_t peer;           /* its place in the group */
    uint64_t bytes;

    int64_t start_ns;
    int64_t end_ns; /* or FORE_UNFINISHED or FORE_UNTIMED */
    int64_t timeout_ns;

    bool is_gloo;
    bool is_message;
    bool is_retired;
    bool has_begun;
};

/* False if it is cut short, or lacks what every entry has. */
bool fore_flight_entry_parse(const struct fore_tree *tree, const struct fore_value *map,
                             struct fore_flight_entry *entry);

#endif
