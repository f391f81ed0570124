// Delivers parcels while their recording runs. After `straddle start` a background process does,
// until the recording or the target ends. A ticket tells later commands of those parcels. It is
// kept where only our user can write, since it says which files to replace.
#pragma once

#include "agent/cli/attach/parcel.h"
#include "agent/options/options.h"

// A zeroed one is empty.
struct parcels {
    struct parcel items[OPTIONS_FILE_LIMIT];
    size_t count;
    int64_t next_round_ns;
};

#define AUTO_PARCELS CLEANUP(parcels_deinit)

bool parcels_add(struct parcels *parcels, const struct target *target, const char *destination,
                 struct error *error);
void parcels_deinit(struct parcels *parcels);
bool parcels_are_carried(const struct parcels *parcels);

// Call this often. It delivers about once a second, and less often where that is costly.
void parcels_tend(struct parcels *parcels, const struct target *target);
// Delivers all as they are now.
bool parcels_deliver(struct parcels *parcels, const struct target *target, struct error *error);
void parcels_discard(struct parcels *parcels, const struct target *target);

// Holding a target's ticket keeps its courier waiting.
struct ticket {
    int fd;         // -1 if there is none
    bool is_active; // it has a courier
    char path[96];
};

#define AUTO_TICKET CLEANUP(ticket_deinit)

// Takes the ticket if there is one, and adds its parcels.
bool ticket_init(struct ticket *ticket, const struct target *target, struct parcels *parcels,
                 struct error *error);
void ticket_deinit(struct ticket *ticket);
// Ends the courier. With `keeps_parcels`, a later `resume` finds them.
void ticket_cancel(struct ticket *ticket, bool keeps_parcels);

// Writes the ticket anew, and starts a courier. `timeout_ns` is the recording's, or 0.
bool courier_start(struct ticket *ticket, const struct target *target, struct parcels *parcels,
                   int64_t timeout_ns, struct error *error);
