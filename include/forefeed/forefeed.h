/* The whole of Forefeed's C interface. */

#ifndef FOREFEED_FOREFEED_H
#define FOREFEED_FOREFEED_H

#include <forefeed/array.h>
#include <forefeed/dataset.h>
#include <forefeed/hint.h>
#include <forefeed/loader.h>
#include <forefeed/media.h>
#include <forefeed/pack.h>
#include <forefeed/tokens.h>

#endif
