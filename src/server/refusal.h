/* S3's error codes, and the document that carries one. No I/O. */

#ifndef FORE_SERVER_REFUSAL_H
#define FORE_SERVER_REFUSAL_H

#include "base/buffer.h"

#define FORE_REFUSALS(REFUSAL)                      \
    REFUSAL(AccessDenied, 403)                      \
    REFUSAL(AuthorizationHeaderMalformed, 400)      \
    REFUSAL(AuthorizationQueryParametersError, 400) \
    REFUSAL(BadDigest, 400)                         \
    REFUSAL(EntityTooLarge, 400)                    \
    REFUSAL(EntityTooSmall, 400)                    \
    REFUSAL(IncompleteBody, 400)                    \
    REFUSAL(InternalError, 500)                     \
    REFUSAL(InvalidAccessKeyId, 403)                \
    REFUSAL(InvalidArgument, 400)                   \
    REFUSAL(InvalidDigest, 400)                     \
    REFUSAL(InvalidObjectState, 403)                \
    REFUSAL(InvalidPart, 400)                       \
    REFUSAL(InvalidPartNumber, 416)                 \
    REFUSAL(InvalidPartOrder, 400)                  \
    REFUSAL(InvalidRange, 416)                      \
    REFUSAL(InvalidRequest, 400)                    \
    REFUSAL(InvalidURI, 400)                        \
    REFUSAL(KeyTooLongError, 400)                   \
    REFUSAL(MalformedTrailerError, 400)             \
    REFUSAL(MalformedXML, 400)                      \
    REFUSAL(MetadataTooLarge, 400)                  \
    REFUSAL(MissingContentLength, 411)              \
    REFUSAL(NoSuchBucket, 404)                      \
    REFUSAL(NoSuchKey, 404)                         \
    REFUSAL(NoSuchUpload, 404)                      \
    REFUSAL(NotAtHand, 404)                         \
    REFUSAL(NotImplemented, 501)                    \
    REFUSAL(PreconditionFailed, 412)                \
    REFUSAL(RequestHeaderSectionTooLarge, 400)      \
    REFUSAL(RequestTimeTooSkewed, 403)              \
    REFUSAL(ServiceUnavailable, 503)                \
    REFUSAL(SignatureDoesNotMatch, 403)             \
    REFUSAL(SlowDown, 503)                          \
    REFUSAL(XAmzContentSHA256Mismatch, 400)

/* Spelled as S3 spells them, so that they can be searched for. */
enum fore_code {
#define FORE_CODE_NUMBER(name, status) FORE_CODE_##name,
    FORE_REFUSALS(FORE_CODE_NUMBER)

    /* A PreconditionFailed that names If-None-Match, which is how clients tell it from others. */
    FORE_CODE_NAME_TAKEN
};

struct fore_refusal {
    enum fore_code code;
    struct fore_error error;
};

/* Evaluates to false, which is what the functions that take a refusal return with one. */
#define fore_refuse(refusal, name, ...) \
    ((refusal)->code = FORE_CODE_##name, fore_error_format(&(refusal)->error, __VA_ARGS__), false)

/* True for FORE_OK. For any other status, whose text the refusal has, chooses the nearest code. */
bool fore_refusal_accept(struct fore_refusal *refusal, enum fore_status status);

const char *fore_code_name(enum fore_code code);
unsigned fore_code_status(enum fore_code code);

#define FORE_XML_DECLARATION "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
#define FORE_XML_NAMESPACE " xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\""
#define FORE_XML_TYPE "application/xml"

/* Appends Code and Message, which stays well-formed whatever bytes it quotes. */
void fore_refusal_write(const struct fore_refusal *refusal, struct fore_buffer *document);

#endif
