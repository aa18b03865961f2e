#include "doctor/connections.h"
bool fore_connections_hear(const struct fore_inquiry *inquiry, struct fore_network_case *network)
{
    return inquiry && network;
}
