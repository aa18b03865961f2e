/* Scrapes exporters directly, side by side. */

#ifndef FORE_EVIDENCE_EXPORTERS_H
#define FORE_EVIDENCE_EXPORTERS_H

#include "base/texts.h"
#include "evidence/metrics.h"
#include "net/environment.h"

#define FORE_EXPORTERS_MAX 4096

struct fore_exporters;

/* Borrows the environment, and the metrics that are asked for beside the usual ones. FORE_INVALID
 * for a bad URL. `*exporters` is to be closed also after a failure. The thread must block SIGPIPE
 * from here to the close. */
FORE_MUST_USE enum fore_status fore_exporters_open(const struct fore_texts *urls,
                                                   const struct fore_texts *asked,
                                                   const struct fore_environment *environment,
                                                   struct fore_exporters **exporters,
                                                   struct fore_error *error);

/* Takes NULL. */
void fore_exporters_close(struct fore_exporters *exporters);

/* Scrapes each once. An exporter's failure is only recorded. Honours the observer. */
FORE_MUST_USE enum fore_status fore_exporters_scrape(struct fore_exporters *exporters,
                                                     uint64_t patience_ns,
                                                     struct fore_metrics *metrics,
                                                     struct fore_error *error);

struct fore_exporter_record {
    const char *name;
    size_t scrape_count;
    size_t failure_count;
    enum fore_status status;   /* of the last scrape */
    struct fore_error trouble; /* of the last that failed, or left lines out; or empty */
};

/* In the order of the URLs. */
const struct fore_exporter_record *fore_exporters_record(const struct fore_exporters *exporters,
                                                         size_t place);

#endif
