/* Readies a JPEG for a GPU to decode. The host reads the header, and chooses the crop and the
 * filters just as it would for itself, so the two give the same picture. */

#ifndef FORE_TRANSFORM_PARCEL_H
#define FORE_TRANSFORM_PARCEL_H

#include <forefeed/image.h>

#include "base/error.h"
#include "transform/gpu_work.h"

/* One thread at a time may hold references to it. */
struct fore_parcel {
    size_t references;
    struct fore_view encoded;
    uint32_t width; /* as stored */
    uint32_t height;
    bool is_grey;

    /* It has no pitches yet, and its only pointers are those of the filters, into the tables. */
    struct fore_gpu_picture plan;
    struct fore_view tables;
};

/* Working memory that is kept from one picture to the next. One thread owns it. */
struct fore_parceller;

/* NULL without memory. */
struct fore_parceller *fore_parceller_open(void);
void fore_parceller_close(struct fore_parceller *parceller);

/* Copies what it needs. NULL for a picture that is better left to the host, bad ones included. */
struct fore_parcel *fore_parcel_make(struct fore_parceller *parceller,
                                     const struct fore_image_options *options,
                                     struct fore_view encoded, uint64_t seed,
                                     struct fore_image_box *box);

/* Both take NULL. */
struct fore_parcel *fore_parcel_ref(struct fore_parcel *parcel);
void fore_parcel_unref(struct fore_parcel *parcel);

#endif
