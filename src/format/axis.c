/* Round numbers for the axes of a plot. */

#include "format/axis.h"

#include <math.h>
#include <stddef.h>

#include "base/numbers.h"

double fore_axis_round(double value)
{
    double power = pow(10, floor(log10(value)));
    double leading = value / power / (1 + 1e-9);

    return power * (leading <= 1 ? 1 : leading <= 2 ? 2 : leading <= 5 ? 5 : 10);
}

double fore_axis_round_seconds(double seconds)
{
    static const double units[] = {86400, 3600, 60};

    for (size_t i = 0; i < FORE_COUNT_OF(units); i++) {
        if (seconds > units[i] / 3)
            return units[i] * fore_axis_round(seconds / units[i]);
    }
    return fore_axis_round(seconds);
}
