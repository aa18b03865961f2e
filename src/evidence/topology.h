/* Which machine has each rank, and which switches lie above each machine. */

#ifndef FORE_EVIDENCE_TOPOLOGY_H
#define FORE_EVIDENCE_TOPOLOGY_H

#include "base/error.h"

#define FORE_SWITCH_LEVELS_MAX 4

struct fore_topology;

/* A CSV file, or Slurm's topology.conf. */
FORE_MUST_USE enum fore_status fore_topology_load(const char *path, struct fore_topology **topology,
                                                  struct fore_error *error);
FORE_MUST_USE enum fore_status fore_topology_parse(struct fore_view text,
                                                   struct fore_topology **topology,
                                                   struct fore_error *error);
void fore_topology_close(struct fore_topology *topology);

/* NULL where the file does not say, or the topology is NULL. Level 0 is nearest the machine. A
 * rank's own switch, as on a rail, comes before its machine's. A machine's name matches with
 * or without its domain, in either case, and may be NULL. */
const char *fore_topology_machine(const struct fore_topology *topology, uint32_t rank);
const char *fore_topology_switch(const struct fore_topology *topology, uint32_t rank,
                                 const char *machine, size_t level);

#endif
