/* S3's error codes. */

#include "server/refusal.h"

#include "format/text.h"
#include "format/xml.h"

#define FIRST_BEYOND_ASCII 0x80

static const struct {
    const char *name;
    unsigned status;
} codes[] = {
#define FORE_CODE_ROW(name, status) {#name, status},
    FORE_REFUSALS(FORE_CODE_ROW) FORE_CODE_ROW(PreconditionFailed, 412)};

static enum fore_code code_of(enum fore_status status)
{
    switch (status) {
    case FORE_INVALID:
        return FORE_CODE_InvalidArgument;
    case FORE_NOT_FOUND:
        return FORE_CODE_NoSuchKey;
    case FORE_DENIED:
        return FORE_CODE_AccessDenied;
    case FORE_EXISTS:
        return FORE_CODE_NAME_TAKEN;
    case FORE_UNSUPPORTED:
        return FORE_CODE_NotImplemented;
    case FORE_ARCHIVED:
        return FORE_CODE_InvalidObjectState;
    case FORE_NO_MEMORY:
        return FORE_CODE_SlowDown;
    case FORE_CHANGED:
    case FORE_UNAVAILABLE:
    case FORE_INTERRUPTED:
        return FORE_CODE_ServiceUnavailable;
    default:
        return FORE_CODE_InternalError;
    }
}

bool fore_refusal_accept(struct fore_refusal *refusal, enum fore_status status)
{
    if (status != FORE_OK)
        refusal->code = code_of(status);
    return status == FORE_OK;
}

const char *fore_code_name(enum fore_code code)
{
    return codes[code].name;
}

unsigned fore_code_status(enum fore_code code)
{
    return codes[code].status;
}

void fore_refusal_write(const struct fore_refusal *refusal, struct fore_buffer *document)
{
    struct fore_error clean = refusal->error;

    /* XML forbids the last two characters of the basic plane too. */
    bool is_text = fore_text_is_utf8(fore_view_of_text(clean.message)) &&
                   strstr(clean.message, "\xef\xbf") == NULL;

    for (char *at = clean.message; *at != 0; at++) {
        if ((uint8_t)*at < ' ' || (!is_text && (uint8_t)*at >= FIRST_BEYOND_ASCII))
            *at = '?';
    }

    fore_xml_element(document, "Code", fore_code_name(refusal->code));
    fore_xml_element(document, "Message", clean.message);

    if (refusal->code == FORE_CODE_NAME_TAKEN)
        fore_xml_element(document, "Condition", "If-None-Match");
}
