/* One machine's virtual schedule, in the systolic form that hardware uses: every slot remembers the
 * two sums that a cost needs. reference.py takes those sums afresh, and so checks them. */
#ifndef SWHEN_SCHEDULE_H
#define SWHEN_SCHEDULE_H

#include <stdbool.h>
#include <stdint.h>

#define ONE (1 << 16)
#define MAX_MACHINES 256
#define MAX_DEPTH 256

struct slot {
    uint32_t job;
    uint32_t priority; /* T */
    uint32_t hi;       /* The work left in this slot and those before it. */
    uint32_t lo;       /* The weight left in this slot and those after it, with 16 fraction bits. */
    uint16_t time;
    uint16_t work;
    uint16_t due; /* The work at which it is released. */
    uint8_t weight;
};

_Static_assert((uint64_t)MAX_DEPTH * UINT8_MAX * ONE <= UINT32_MAX, "lo must not overflow");

struct schedule {
    int length;
    struct slot *slots; /* In falling priority. */
};

/* Where a newcomer would go on one machine, and at what cost. */
struct offer {
    int position;
    uint64_t cost;
};

uint16_t zip_time(int64_t sum, uint32_t scale);

struct offer schedule_offer(const struct schedule *schedule, uint8_t weight, uint16_t time);

/* The schedule must have room, and `position` must be the one that it offered. */
void schedule_insert(struct schedule *schedule, int position, uint32_t job, uint8_t weight,
                     uint16_t time, uint32_t alpha);

/* Work on the head for `ticks`, or until it is due. Returns the ticks used. */
uint32_t schedule_work(struct schedule *schedule, uint32_t ticks);

/* Returns the job's position, or -1. */
int schedule_find(const struct schedule *schedule, uint32_t job);

void schedule_remove(struct schedule *schedule, int position);

#endif
