/* Says what a reader left out. */

#include "evidence/omissions.h"

enum fore_status fore_omissions_note(const struct fore_omissions *omissions, const char *noun,
                                     struct fore_texts *notes, struct fore_error *error)
{
    struct fore_error note;

    if (omissions->count == 0)
        return FORE_OK;

    fore_error_format(&note, "%zu %s%s left out (%s)", omissions->count, noun,
                      omissions->count == 1 ? " is" : "s are", omissions->first.message);
    return fore_texts_add(notes, note.message, error);
}
