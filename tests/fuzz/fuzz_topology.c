/* Reads any text as a topology, and looks ranks and machines up in it. */

#include "fuzz/fuzz.h"

#include "evidence/topology.h"
#include "format/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fore_topology *topology;
    struct fore_error error;

    if (fore_topology_parse((struct fore_view){data, size}, &topology, &error) != FORE_OK)
        return 0;

    for (uint32_t rank = 0; rank < 4; rank++) {
        const char *name = fore_topology_switch(topology, rank, rank % 2 ? "n1.hall" : NULL, rank);

        require(name == NULL || fore_text_is_utf8(fore_view_of_text(name)));
    }

    fore_topology_close(topology);
    return 0;
}
