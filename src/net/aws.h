/* What the AWS variables and profile files say: the region, the endpoints, and where keys come
 * from. Finding that out reads local files only, and no message holds a secret. */

#ifndef FORE_NET_AWS_H
#define FORE_NET_AWS_H

#include "net/aws_plan.h"

struct fore_aws {
    struct fore_aws_plan plan;
    struct fore_buffer region;

    /* Neither has a slash at its end. S3's is empty for AWS itself, and STS's without a role. */
    struct fore_buffer endpoint;
    struct fore_buffer sts_endpoint;
};

/* If `anonymous`, no keys are looked for. A `profile` that is not empty outranks both that and the
 * variables for endpoints, regions and keys. After a failure, there is nothing to finish. */
FORE_MUST_USE enum fore_status fore_aws_init(struct fore_aws *aws, const char *profile,
                                             bool anonymous, struct fore_error *error);
void fore_aws_fini(struct fore_aws *aws);

/* Whether the text is safe to use as a region, which becomes part of a host name. */
bool fore_aws_is_region(const char *text);

/* Appends the URL of an object, or of the bucket if the key is empty. */
void fore_aws_locate(const char *endpoint, const char *region, struct fore_view bucket,
                     const char *key, struct fore_buffer *url);

#endif
