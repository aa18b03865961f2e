/* Takes the files of a copy across. Each part is read through the scheduler, checked, written and
 * noted in its file's journal, so another try repeats only the parts that were on their way. */

#ifndef FORE_SITES_CROSSING_H
#define FORE_SITES_CROSSING_H

#include "sites/packing.h"
#include "sites/source.h"

struct fore_crossing {
    struct fore_source_link source;
    struct fore_opening *head_start; /* of a file; it may be empty */

    struct fore_stores *stores; /* the site's */
    const char *to;
    const char *journals; /* a local folder, or NULL */

    _Atomic uint64_t *done_bytes;
};

/* Takes the files that the site lacks and, with `finished`, that those sizes show to be whole at
 * the origin. FORE_IO is always the site's, which is then most likely full. */
FORE_MUST_USE enum fore_status fore_crossing_run(const struct fore_crossing *crossing,
                                                 const struct fore_packing *packing,
                                                 const json_t *finished, struct fore_error *error);

void fore_journals_remove(const char *journals);

#endif
