/* Counts what a reader leaves out for one kind of reason. */

#ifndef FORE_EVIDENCE_OMISSIONS_H
#define FORE_EVIDENCE_OMISSIONS_H

#include "base/texts.h"

/* All zeros is none. */
struct fore_omissions {
    size_t count;
    struct fore_error first; /* where, and why */
};

/* Adds a note such as "2 rows are left out (line 7: ...)", unless there are none. */
FORE_MUST_USE enum fore_status fore_omissions_note(const struct fore_omissions *omissions,
                                                   const char *noun, struct fore_texts *notes,
                                                   struct fore_error *error);

#endif
