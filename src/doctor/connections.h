/* A ring is as slow on every member as its slowest link, so its operations cannot name that link.
 * What the recorder saw of each TCP connection can. */

#ifndef FORE_DOCTOR_CONNECTIONS_H
#define FORE_DOCTOR_CONNECTIONS_H

#include "doctor/network_finding.h"

/* Where some connections were much slower than others, they become the case's witnesses, and make
 * a case if there was none. Returns false if memory runs out. */
FORE_MUST_USE bool fore_connections_hear(const struct fore_inquiry *inquiry,
                                         struct fore_network_case *network);

#endif
